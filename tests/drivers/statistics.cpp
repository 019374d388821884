// The library's own calls reach the driver, with VK_KHR_pipeline_executable_properties added on the way.
#include "statistics.h"

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/vulkan/open_device.h"
#include "backends/gpu/vulkan/pipelines.h"
#include "base/error.h"

namespace mf::drivers {
namespace {

struct {
  VkInstance instance = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
} opened;

#define MF_REAL(name) reinterpret_cast<PFN_##name>(vulkan::find_loader()(opened.instance, #name))

VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                                             const VkAllocationCallbacks* callbacks, VkDevice* device) {
  const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      const_cast<void*>(given->pNext), VK_TRUE};
  VkDeviceCreateInfo info = *given;
  info.pNext = &feature;
  vulkan::FeatureChain chain;
  chain.add(info, vulkan::kImageWriteFeature, {{VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME}});
  const VkResult result = MF_REAL(vkCreateDevice)(physical, &info, callbacks, device);
  opened.device = *device;
  return result;
}

// The library makes one at a time.
VKAPI_ATTR VkResult VKAPI_CALL create_pipeline(VkDevice device, VkPipelineCache cache, uint32_t /*count*/,
                                               const VkComputePipelineCreateInfo* given,
                                               const VkAllocationCallbacks* callbacks, VkPipeline* pipeline) {
  VkComputePipelineCreateInfo info = *given;
  info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  return MF_REAL(vkCreateComputePipelines)(device, cache, 1, &info, callbacks, pipeline);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_device(VkDevice device, const char* name) {
  if (std::string_view(name) == "vkCreateComputePipelines")
    return reinterpret_cast<PFN_vkVoidFunction>(create_pipeline);
  return MF_REAL(vkGetDeviceProcAddr)(device, name);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_instance(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkCreateDevice") return reinterpret_cast<PFN_vkVoidFunction>(create_device);
  if (wanted == "vkGetDeviceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(find_for_device);
  return vulkan::find_loader()(instance, name);
}

Statistics read_statistics(VkPipeline pipeline) {
  const VkPipelineInfoKHR whole{VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, nullptr, pipeline};
  VkPipelineExecutablePropertiesKHR properties{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
  uint32_t count = 1;
  if (MF_REAL(vkGetPipelineExecutablePropertiesKHR)(opened.device, &whole, &count, &properties) != VK_SUCCESS)
    fail(Fault::kDevice, "a pipeline is not one executable");

  const VkPipelineExecutableInfoKHR first{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline};
  const auto list = MF_REAL(vkGetPipelineExecutableStatisticsKHR);
  vulkan::check(list(opened.device, &first, &count, nullptr), "count a pipeline's statistics");
  std::vector<VkPipelineExecutableStatisticKHR> all(count,
                                                    {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  vulkan::check(list(opened.device, &first, &count, all.data()), "read a pipeline's statistics");
  Statistics result{{"Subgroup size", properties.subgroupSize}};
  for (const VkPipelineExecutableStatisticKHR& one : all) {
    if (one.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) result[one.name] = one.value.u64;
  }
  return result;
}

#undef MF_REAL

}  // namespace

std::shared_ptr<gpu::Hal> open_compiler() {
  const DeviceOptions options{.threads = 1, .use_cache = false};
  static const std::shared_ptr<vulkan::Instance> owner = vulkan::Instance::create(options.warn);
  if (!owner) fail(Fault::kDevice, "there is no Vulkan driver");
  opened.instance = owner->handle();
  const auto instance = std::make_shared<vulkan::Instance>(find_for_instance, opened.instance, nullptr);
  const std::vector<vulkan::Adapter> adapters = vulkan::find_adapters(*instance);
  if (adapters.empty()) fail(Fault::kDevice, "the driver found no device");
  return vulkan::open_hal(instance, adapters[0], options);
}

const Statistics& statistics_of(gpu::Hal& compiler, const gpu::Kernel& kernel) {
  static std::map<gpu::Kernel, Statistics> known;
  const auto [entry, is_new] = known.try_emplace(kernel);
  if (is_new) {
    const auto* pipeline = static_cast<const vulkan::Pipeline*>(compiler.compile({&kernel, 1})[0]);
    entry->second = read_statistics(pipeline->handle.get());
  }
  return entry->second;
}

}  // namespace mf::drivers

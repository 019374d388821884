#include <midframe/vulkan.h>

#include "api/boundary.h"
#include "api/handles.h"
#include "backends/gpu/vulkan/open_device.h"

using namespace mf;
using namespace mf::api;

struct mf_vulkan_needs {
  vulkan::Features features = 0;
  std::vector<const char*> feature_names;
  std::vector<const char*> extension_names;
  vulkan::FeatureChain chain;
};

namespace {

void check_handles(PFN_vkGetInstanceProcAddr lookup, VkInstance instance, VkPhysicalDevice physical_device) {
  if (lookup == nullptr) fail(Fault::kInvalidArgument, "get_instance_proc_addr is NULL");
  if (instance == VK_NULL_HANDLE) fail(Fault::kInvalidArgument, "instance is NULL");
  if (physical_device == VK_NULL_HANDLE) fail(Fault::kInvalidArgument, "physical_device is NULL");
}

void check_options(const mf_vulkan_device_options& host) {
  check_handles(host.get_instance_proc_addr, host.instance, host.physical_device);
  if (host.device == VK_NULL_HANDLE) fail(Fault::kInvalidArgument, "options.device is NULL");
  if (required(host.device_info, "options.device_info").sType != VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO)
    fail(Fault::kInvalidArgument, "options.device_info has the wrong sType");
  if ((host.allocate == nullptr) != (host.free == nullptr))
    fail(Fault::kInvalidArgument, "allocate and free must both be set, or neither");
  if ((host.scratch == VK_NULL_HANDLE) != (host.scratch_bytes == 0) ||
      host.scratch_offset % kTensorAlignment != 0)
    fail(Fault::kInvalidArgument, "scratch needs a buffer, a size, and an offset that is a multiple of ",
         kTensorAlignment);
}

}  // namespace

mf_status mf_vulkan_needs_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance,
                                 VkPhysicalDevice physical_device, mf_vulkan_needs** needs) {
  return create_handle(needs, [&] {
    check_handles(get_instance_proc_addr, instance, physical_device);
    const std::optional<vulkan::Adapter> adapter =
        vulkan::read_adapter(vulkan::Instance(get_instance_proc_addr, instance, nullptr), physical_device);
    if (!adapter) fail(Fault::kUnsupported, "the device lacks Vulkan 1.2 or a compute queue");
    const vulkan::Features features =
        adapter->features_in_use() | (adapter->offered & vulkan::kImageWriteFeature);
    return std::make_unique<mf_vulkan_needs>(
        features, vulkan::feature_names(features),
        vulkan::extension_names(features, adapter->is_portability_subset));
  });
}

void mf_vulkan_needs_release(mf_vulkan_needs* needs) { delete needs; }

mf_status mf_vulkan_needs_apply(mf_vulkan_needs* needs, VkDeviceCreateInfo* info) {
  return guarded([&] {
    mf_vulkan_needs& wanted = required(needs, "needs");
    wanted.chain.add(required(info, "info"), wanted.features, wanted.extension_names);
  });
}

mf_status mf_vulkan_needs_get_info(const mf_vulkan_needs* needs, mf_vulkan_needs_info* info) {
  return guarded([&] {
    const mf_vulkan_needs& wanted = required(needs, "needs");
    write_struct(info, "info",
                 {.extensions = wanted.extension_names.data(),
                  .extension_count = wanted.extension_names.size(),
                  .features = wanted.feature_names.data(),
                  .feature_count = wanted.feature_names.size()});
  });
}

mf_status mf_vulkan_adopt_device(const mf_vulkan_device_options* options, mf_device** device) {
  return create_handle(device, [&] {
    const mf_vulkan_device_options host = read_struct(options, "options");
    check_options(host);
    const DeviceOptions common = read_device_options(read_optional_struct(host.common, "options.common"));
    return std::make_unique<mf_device>(vulkan::adopt_device(host, common), common.warn,
                                       mf_device::Host::kVulkan);
  });
}

#include "vulkan/context.h"

#include <vk_mem_alloc.h>

#include <algorithm>
#include <vector>

namespace mf::vulkan {

Context::Context(std::shared_ptr<Instance> instance, Adapter adapter)
    : instance_(std::move(instance)), adapter_(std::move(adapter)) {
  create_device();
  create_allocator();
}

void Context::create_device() {
  const VkBool32 fp16 = adapter_.info.has_fp16 ? VK_TRUE : VK_FALSE;
  const VkBool32 matrices = adapter_.matrix_shapes.empty() ? VK_FALSE : VK_TRUE;
  const bool has_bytes = std::ranges::any_of(adapter_.lane_grids, &gpu::LaneGrid::has_bytes);
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix_features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,

      .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures size_features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .pNext = &matrix_features,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                       .pNext = matrices == VK_TRUE ? &size_features : nullptr,
                                       .shaderFloat16 = fp16,
                                       .shaderInt8 = has_bytes ? VK_TRUE : VK_FALSE,
                                       .bufferDeviceAddress = matrices,
                                       .vulkanMemoryModel = matrices,
                                       .vulkanMemoryModelDeviceScope = matrices};
  VkPhysicalDeviceVulkan11Features v11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                       .pNext = &v12,
                                       .storageBuffer16BitAccess = fp16,
                                       .uniformAndStorageBuffer16BitAccess = fp16};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      .pNext = &v12,
      .shaderIntegerDotProduct = VK_TRUE};
  std::vector<const char*> extensions;
  if (matrices == VK_TRUE)
    extensions = {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  if (adapter_.abilities.has_dot_products) {
    v11.pNext = &dots;
    extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  }
  if (adapter_.is_portability_subset) extensions.push_back("VK_KHR_portability_subset");

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter_.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &v11,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(instance_->vk().vkCreateDevice(adapter_.handle, &info, nullptr, &device),
        "open " + adapter_.info.name);
  vk_ = DeviceFunctions(instance_->vk().vkGetDeviceProcAddr, device);
  device_.reset(device, [destroy = vk_.vkDestroyDevice](VkDevice handle) { destroy(handle, nullptr); });
  vk_.vkGetDeviceQueue(device, adapter_.queue_family, 0, &queue_);
}

void Context::create_allocator() {
  // Our buffers are few and large, and those get allocations of their own. Small blocks for the rest keep
  // the memory that we hold close to the memory that we report.
  constexpr VkDeviceSize kBlockBytes = 4 << 20;
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = instance_->vk().vkGetInstanceProcAddr,
                                     .vkGetDeviceProcAddr = instance_->vk().vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info{
      .flags = has_addresses() ? VmaAllocatorCreateFlags{VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT} : 0,
      .physicalDevice = adapter_.handle,
      .device = device(),
      .preferredLargeHeapBlockSize = kBlockBytes,
      .pVulkanFunctions = &functions,
      .instance = instance_->handle(),
      .vulkanApiVersion = VK_API_VERSION_1_2};
  VmaAllocator allocator = nullptr;
  check(vmaCreateAllocator(&info, &allocator), "create a memory allocator");
  allocator_.reset(allocator, vmaDestroyAllocator);
}

void Context::submit(VkCommandBuffer commands, VkFence fence) const {
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  const std::scoped_lock lock(queue_mutex_);
  check(vk_.vkQueueSubmit(queue_, 1, &info, fence), "submit work");
}

}  // namespace mf::vulkan

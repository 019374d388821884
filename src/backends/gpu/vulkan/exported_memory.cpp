#include "backends/gpu/vulkan/exported_memory.h"

#include "backends/gpu/vulkan/memory.h"
#include "backends/gpu/vulkan/system_handles.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace mf::vulkan {
namespace {

uint32_t device_local_type(const Context& context, uint32_t allowed) {
  VkPhysicalDeviceMemoryProperties memory{};
  context.instance().vk().vkGetPhysicalDeviceMemoryProperties(context.adapter().handle, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((allowed >> type & 1) != 0 &&
        (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0)
      return type;
  }
  fail(Fault::kUnsupported, "the device can share none of its memory");
}

}  // namespace

ExportedMemory::ExportedMemory(const Context& context, std::shared_ptr<ResourceTracker> tracker,
                               uint64_t bytes)
    : resources_(std::move(tracker), true) {
  const DeviceFunctions& vk = context.vk();
  const VkExternalMemoryBufferCreateInfo external{
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kMemoryHandleType};
  buffer_ = create_bare_buffer(context, resources_, bytes, &external);
  VkMemoryRequirements requirements{};
  vk.vkGetBufferMemoryRequirements(context.device(), buffer_.get(), &requirements);
  allocated_bytes_ = requirements.size;
  const VkExportMemoryAllocateInfo exported{.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                            .handleTypes = kMemoryHandleType};
  const VkMemoryAllocateFlagsInfo flags{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .pNext = &exported,
      .flags = context.has_addresses() ? VkMemoryAllocateFlags{VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT} : 0};
  memory_ =
      context.create(resources_, vk.vkAllocateMemory, vk.vkFreeMemory,
                     VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, requirements.size,
                                          device_local_type(context, requirements.memoryTypeBits)},
                     text("allocate ", requirements.size, " bytes"));
  counted_ = {resources_, Resource::kDeviceMemory, requirements.size};
  check(vk.vkBindBufferMemory(context.device(), buffer_.get(), memory_.get(), 0), "bind a buffer's memory");
  describe({reinterpret_cast<uintptr_t>(buffer_.get()), 0, round_up(bytes, gpu::kWidestElement),
            context.address_of(buffer_.get())},
           nullptr);
}

SharedMemory ExportedMemory::shared(const Context& context) const {
  return {allocated_bytes_, [&context, handle = memory_.get()](const Importer& importer) {
            export_memory(context, handle, importer);
          }};
}

}  // namespace mf::vulkan

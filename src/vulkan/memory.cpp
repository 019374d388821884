#include "vulkan/memory.h"

#include <vk_mem_alloc.h>

#include <atomic>

#include "base/arithmetic.h"

namespace mf::vulkan {

Memory::Memory(std::shared_ptr<const Context> context, uint64_t bytes, Location location)
    : context_(std::move(context)), bytes_(round_up(std::max<uint64_t>(bytes, 1), sizeof(uint32_t))) {
  static std::atomic<uint64_t> count = 0;
  serial_ = ++count;
  const uint64_t limit = context_->adapter().abilities.max_buffer_bytes;
  if (bytes_ > limit)
    fail(Fault::kUnsupported, "a buffer of ", bytes, " bytes exceeds the device's limit of ", limit);
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = bytes_,
                            .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (context_->has_addresses()) buffer.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VmaAllocationCreateInfo wanted{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE};
  if (location == Location::kHost) {
    wanted = {.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT,
              .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
              .requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
  }
  constexpr VkDeviceSize kAlignment = 256;  // So that aligned offsets are aligned addresses.
  VmaAllocationInfo granted{};
  check(vmaCreateBufferWithAlignment(context_->allocator(), &buffer, &wanted, kAlignment, &handle_,
                                     &allocation_, &granted),
        text("allocate ", bytes, " bytes"));
  mapped_ = static_cast<std::byte*>(granted.pMappedData);
  const VkBufferDeviceAddressInfo query{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = handle_};
  if (context_->has_addresses())
    address_ = context_->vk().vkGetBufferDeviceAddress(context_->device(), &query);
}

Memory::~Memory() { vmaDestroyBuffer(context_->allocator(), handle_, allocation_); }

}  // namespace mf::vulkan

#pragma once

#include <cstddef>
#include <memory>

#include "vulkan/context.h"

struct VmaAllocation_T;

namespace mf::vulkan {

// A VkBuffer with its memory.
class Memory {
 public:
  // Host memory is mapped and coherent, and cached where the device has such memory.
  enum class Location { kDevice, kHost };

  Memory(std::shared_ptr<const Context> context, uint64_t bytes, Location location);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  [[nodiscard]] VkBuffer handle() const { return handle_; }
  [[nodiscard]] std::byte* mapped() const { return mapped_; }
  // Unlike a handle, never used again for other memory.
  [[nodiscard]] uint64_t serial() const { return serial_; }
  // 0 on a device without addresses.
  [[nodiscard]] uint64_t address() const { return address_; }
  // A multiple of four and never zero, so at least what was asked for.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] VkDescriptorBufferInfo whole() const { return {handle_, 0, bytes_}; }

 private:
  std::shared_ptr<const Context> context_;
  uint64_t bytes_;
  uint64_t serial_ = 0;
  uint64_t address_ = 0;
  VkBuffer handle_ = VK_NULL_HANDLE;
  VmaAllocation_T* allocation_ = nullptr;
  std::byte* mapped_ = nullptr;
};

}  // namespace mf::vulkan

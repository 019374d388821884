#pragma once

#include <cstddef>
#include <memory>

#include "vulkan/context.h"

struct VmaAllocation_T;

namespace mf::vulkan {

// Where a kernel finds something.
struct Reach {
  VkDescriptorBufferInfo range{};
  uint64_t address = 0;

  [[nodiscard]] Reach part(uint64_t offset, uint64_t bytes) const {
    return {{range.buffer, range.offset + offset, bytes}, address + offset};
  }
};

// Memory from the host's allocator, or else from ours. The context outlives it.
class Allocation {
 public:
  // Host memory is mapped and coherent, and cached where the device has such memory.
  // Working memory is the device's too, and is what smaller tiles reduce.
  enum class Location { kDevice, kWorking, kHost };

  Allocation(const Context& context, VkMemoryRequirements requirements, Location location);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  void bind(VkBuffer buffer) const;
  void bind(VkImage image) const;
  [[nodiscard]] std::byte* mapped() const { return static_cast<std::byte*>(granted_.mapped); }

 private:
  const Context& context_;
  mf_vulkan_allocation granted_{};
  VmaAllocation_T* ours_ = nullptr;
  Counted counted_;
};

// A VkBuffer with its memory.
class Memory {
 public:
  using Location = Allocation::Location;

  Memory(std::shared_ptr<const Context> context, uint64_t bytes, Location location);

  [[nodiscard]] const Context& context() const { return *context_; }
  [[nodiscard]] VkBuffer handle() const { return buffer_.get(); }
  [[nodiscard]] std::byte* mapped() const { return allocation_.mapped(); }
  // Unlike a handle, never used again for other memory.
  [[nodiscard]] uint64_t serial() const { return serial_; }
  // 0 on a device without addresses.
  // A multiple of four and never zero, so at least what was asked for.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] VkDescriptorBufferInfo whole() const { return {handle(), 0, bytes_}; }
  [[nodiscard]] Reach reach() const { return {whole(), address_}; }

 private:
  std::shared_ptr<const Context> context_;
  uint64_t bytes_;
  uint64_t serial_ = 0;
  uint64_t address_ = 0;
  Owned<VkBuffer> buffer_;
  Allocation allocation_;
};

// One texel, for the texture slots of a kernel that finds those operands in buffers.
class StandInImage {
 public:
  explicit StandInImage(const Context& context);

  [[nodiscard]] VkImageView view() const { return view_.get(); }
  // From any layout to the general one.
  [[nodiscard]] VkImageMemoryBarrier transition() const;

 private:
  Owned<VkImage> image_;
  Allocation allocation_;
  Owned<VkImageView> view_;
};

}  // namespace mf::vulkan

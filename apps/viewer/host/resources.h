// Buffers and images, each with memory of its own.
#pragma once

#include <cstddef>

#include "host/gpu.h"

namespace midframe::host {

class Buffer {
 public:
  enum class Location { kDevice, kHost };

  Buffer(const Gpu& gpu, size_t bytes, Location location);

  [[nodiscard]] VkBuffer handle() const { return buffer_.get(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }

 private:
  size_t size_;
  Object<VkDeviceMemory> memory_;
  Object<VkBuffer> buffer_;
  void* mapped_ = nullptr;
};

// It remembers its layout, so commands run in the order in which they were recorded.
class Texture {
 public:
  // It can always be copied to and from.
  Texture(const Gpu& gpu, VkExtent2D size, VkFormat format, VkImageUsageFlags usage);

  [[nodiscard]] VkImage image() const { return image_.get(); }
  [[nodiscard]] VkImageView view() const { return view_.get(); }
  [[nodiscard]] VkExtent2D size() const { return size_; }
  [[nodiscard]] VkFormat format() const { return format_; }
  [[nodiscard]] VkImageLayout layout() const { return layout_; }
  // In its present layout.
  [[nodiscard]] mf_vulkan_image rectangle(const VkRect2D& rect) const;

  void change_layout(VkCommandBuffer commands, VkImageLayout layout);
  // The buffer holds dense rows of the corner that is `size` large.
  void copy_from(VkCommandBuffer commands, const Buffer& source, VkExtent2D size);
  void copy_to(VkCommandBuffer commands, const Buffer& destination, VkExtent2D size);
  // Converts the corner that is `size` large. The destination is in VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL.
  void blit_to(VkCommandBuffer commands, VkImage destination, VkExtent2D size);

 private:
  VkExtent2D size_;
  VkFormat format_;
  VkImageAspectFlags aspect_;
  VkImageLayout layout_ = VK_IMAGE_LAYOUT_UNDEFINED;
  Object<VkDeviceMemory> memory_;
  Object<VkImage> image_;
  Object<VkImageView> view_;
};

// These wait for everything before them: simple, and cheap among a handful of large passes.
void full_barrier(VkCommandBuffer commands);
void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to,
                   VkImageAspectFlags aspect = VK_IMAGE_ASPECT_COLOR_BIT);

}  // namespace midframe::host

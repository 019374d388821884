#include "host/resources.h"

namespace midframe::host {
namespace {

constexpr VkAccessFlags kAnyAccess = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;

}  // namespace

Buffer::Buffer(const Gpu& gpu, size_t bytes, Location location) : size_(bytes) {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                             VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (gpu.has_addresses()) usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  buffer_ = make(gpu, vkCreateBuffer, vkDestroyBuffer,
                 {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes, .usage = usage});
  VkMemoryRequirements requirements{};
  vkGetBufferMemoryRequirements(gpu.device(), handle(), &requirements);
  VkMemoryPropertyFlags properties = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  if (location == Location::kHost)
    properties = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  memory_ = own(gpu, gpu.allocate(requirements, properties), vkFreeMemory);
  check(vkBindBufferMemory(gpu.device(), handle(), memory_.get(), 0), "bind a buffer");
  if (location == Location::kHost)
    check(vkMapMemory(gpu.device(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped_), "map a buffer");
}

Texture::Texture(const Gpu& gpu, VkExtent2D size, VkFormat format, VkImageUsageFlags usage)
    : size_(size),
      format_(format),
      aspect_(format == VK_FORMAT_D32_SFLOAT ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT) {
  image_ = make(gpu, vkCreateImage, vkDestroyImage,
                {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                 .imageType = VK_IMAGE_TYPE_2D,
                 .format = format,
                 .extent = {size.width, size.height, 1},
                 .mipLevels = 1,
                 .arrayLayers = 1,
                 .samples = VK_SAMPLE_COUNT_1_BIT,
                 .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT});
  VkMemoryRequirements requirements{};
  vkGetImageMemoryRequirements(gpu.device(), image(), &requirements);
  memory_ = own(gpu, gpu.allocate(requirements, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), vkFreeMemory);
  check(vkBindImageMemory(gpu.device(), image(), memory_.get(), 0), "bind an image");
  if (usage == 0) return;
  view_ = make(gpu, vkCreateImageView, vkDestroyImageView,
               {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                .image = image(),
                .viewType = VK_IMAGE_VIEW_TYPE_2D,
                .format = format,
                .subresourceRange = {aspect_, 0, 1, 0, 1}});
}

mf_vulkan_image Texture::rectangle(const VkRect2D& rect) const {
  return {.struct_size = sizeof(mf_vulkan_image),
          .view = view(),
          .format = format_,
          .layout = layout_,
          .x = rect.offset.x,
          .y = rect.offset.y,
          .width = static_cast<int32_t>(rect.extent.width),
          .height = static_cast<int32_t>(rect.extent.height)};
}

void Texture::change_layout(VkCommandBuffer commands, VkImageLayout layout) {
  host::change_layout(commands, image(), layout_, layout, aspect_);
  layout_ = layout;
}

void Texture::copy_from(VkCommandBuffer commands, const Buffer& source, VkExtent2D size) {
  change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
  const VkBufferImageCopy copy{.imageSubresource = {aspect_, 0, 0, 1},
                               .imageExtent = {size.width, size.height, 1}};
  vkCmdCopyBufferToImage(commands, source.handle(), image(), layout_, 1, &copy);
}

void Texture::copy_to(VkCommandBuffer commands, const Buffer& destination, VkExtent2D size) {
  change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
  const VkBufferImageCopy copy{.imageSubresource = {aspect_, 0, 0, 1},
                               .imageExtent = {size.width, size.height, 1}};
  vkCmdCopyImageToBuffer(commands, image(), layout_, destination.handle(), 1, &copy);
  full_barrier(commands);
}

void Texture::blit_to(VkCommandBuffer commands, VkImage destination, VkExtent2D size) {
  change_layout(commands, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
  const VkOffset3D end{static_cast<int32_t>(size.width), static_cast<int32_t>(size.height), 1};
  const VkImageBlit blit{{aspect_, 0, 0, 1}, {{}, end}, {aspect_, 0, 0, 1}, {{}, end}};
  vkCmdBlitImage(commands, image(), layout_, destination, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &blit,
                 VK_FILTER_NEAREST);
}

void full_barrier(VkCommandBuffer commands) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                               kAnyAccess};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0,
                       nullptr, 0, nullptr);
}

void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to,
                   VkImageAspectFlags aspect) {
  const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask = kAnyAccess,
                                     .oldLayout = from,
                                     .newLayout = to,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .image = image,
                                     .subresourceRange = {aspect, 0, 1, 0, 1}};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                       nullptr, 0, nullptr, 1, &barrier);
}

}  // namespace midframe::host

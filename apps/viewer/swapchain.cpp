#include "swapchain.h"

#include <algorithm>
#include <stdexcept>

namespace midframe::viewer {

using host::check;
using host::make;

Swapchain::Swapchain(const host::Gpu& gpu, VkSurfaceKHR surface) : gpu_(gpu), surface_(surface) {
  VkBool32 can_present = VK_FALSE;
  vkGetPhysicalDeviceSurfaceSupportKHR(gpu.physical_device(), gpu.queue_family(), surface, &can_present);
  const auto formats =
      host::list_of<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, gpu.physical_device(), surface);
  // Frames arrive already in sRGB.
  const auto plain = std::ranges::find_if(formats, [](const VkSurfaceFormatKHR& found) {
    return found.format == VK_FORMAT_B8G8R8A8_UNORM || found.format == VK_FORMAT_R8G8B8A8_UNORM;
  });
  if (can_present == VK_FALSE || plain == formats.end())
    throw std::runtime_error(std::string(gpu.properties().deviceName) + " cannot draw into this window");
  format_ = *plain;
  create_render_pass();
  for (host::Object<VkSemaphore>& semaphore : acquired_) semaphore = make_semaphore();
}

Swapchain::~Swapchain() { vkDeviceWaitIdle(gpu_.device()); }

host::Object<VkSemaphore> Swapchain::make_semaphore() const {
  return make(gpu_, vkCreateSemaphore, vkDestroySemaphore, {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO});
}

void Swapchain::create_render_pass() {
  const VkAttachmentDescription attachment{.format = format_.format,
                                           .samples = VK_SAMPLE_COUNT_1_BIT,
                                           .loadOp = VK_ATTACHMENT_LOAD_OP_LOAD,
                                           .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
                                           .initialLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                                           .finalLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
  const VkAttachmentReference reference{0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
  const VkSubpassDescription subpass{.colorAttachmentCount = 1, .pColorAttachments = &reference};
  render_pass_ = make(gpu_, vkCreateRenderPass, vkDestroyRenderPass,
                      {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 1, &attachment, 1, &subpass});
}

Swapchain::Target Swapchain::make_target(VkImage image) const {
  Target target{.image = image, .drawn = make_semaphore()};
  target.view = make(gpu_, vkCreateImageView, vkDestroyImageView,
                     {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                      .image = image,
                      .viewType = VK_IMAGE_VIEW_TYPE_2D,
                      .format = format_.format,
                      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}});
  VkImageView view = target.view.get();
  target.framebuffer = make(gpu_, vkCreateFramebuffer, vkDestroyFramebuffer,
                            {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, render_pass(), 1, &view,
                             size_.width, size_.height, 1});
  return target;
}

void Swapchain::rebuild(VkExtent2D window_size) {
  check(vkDeviceWaitIdle(gpu_.device()), "wait for the device");
  VkSurfaceCapabilitiesKHR limits{};
  check(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu_.physical_device(), surface_, &limits),
        "ask about the window");
  size_ = {std::clamp(window_size.width, limits.minImageExtent.width, limits.maxImageExtent.width),
           std::clamp(window_size.height, limits.minImageExtent.height, limits.maxImageExtent.height)};
  targets_.clear();
  swapchain_ = make(gpu_, vkCreateSwapchainKHR, vkDestroySwapchainKHR,
                    {.sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                     .surface = surface_,
                     .minImageCount = limits.minImageCount,
                     .imageFormat = format_.format,
                     .imageColorSpace = format_.colorSpace,
                     .imageExtent = size_,
                     .imageArrayLayers = 1,
                     .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                     .preTransform = limits.currentTransform,
                     .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                     .presentMode = VK_PRESENT_MODE_FIFO_KHR,
                     .clipped = VK_TRUE,
                     .oldSwapchain = swapchain_.get()});
  for (VkImage image : host::list_of<VkImage>(vkGetSwapchainImagesKHR, gpu_.device(), swapchain_.get()))
    targets_.push_back(make_target(image));
  window_size_ = window_size;
  is_stale_ = false;
}

bool Swapchain::acquire(VkExtent2D window_size) {
  if (window_size.width == 0 || window_size.height == 0) return false;
  if (is_stale_ || window_size.width != window_size_.width || window_size.height != window_size_.height)
    rebuild(window_size);
  const VkResult result = vkAcquireNextImageKHR(gpu_.device(), swapchain_.get(), UINT64_MAX,
                                                acquired_.at(turn_).get(), VK_NULL_HANDLE, &index_);
  is_stale_ = result != VK_SUCCESS;
  if (result == VK_ERROR_OUT_OF_DATE_KHR) return false;
  check(result, "acquire an image of the window");
  return true;
}

void Swapchain::present(host::FrameRing& frames, VkCommandBuffer commands, host::Texture& screen,
                        const std::function<void()>& draw_overlay) {
  const Target& target = targets_[index_];
  host::change_layout(commands, target.image, VK_IMAGE_LAYOUT_UNDEFINED,
                      VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
  screen.blit_to(commands, target.image, size_);
  host::change_layout(commands, target.image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                      VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
  const VkRenderPassBeginInfo pass{VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                                   nullptr,
                                   render_pass(),
                                   target.framebuffer.get(),
                                   {{}, size_}};
  vkCmdBeginRenderPass(commands, &pass, VK_SUBPASS_CONTENTS_INLINE);
  draw_overlay();
  vkCmdEndRenderPass(commands);
  host::change_layout(commands, target.image, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                      VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);

  VkSemaphore drawn = target.drawn.get();
  VkSwapchainKHR swapchain = swapchain_.get();
  frames.submit(acquired_.at(turn_).get(), drawn);
  turn_ = (turn_ + 1) % acquired_.size();
  const VkPresentInfoKHR info{VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, nullptr, 1, &drawn, 1, &swapchain, &index_};
  const VkResult result = vkQueuePresentKHR(gpu_.queue(), &info);
  is_stale_ |= result != VK_SUCCESS;
  if (result != VK_ERROR_OUT_OF_DATE_KHR) check(result, "present a frame");
}

}  // namespace midframe::viewer

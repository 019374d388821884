// The window's images. A frame is copied into one, and the panel is drawn over it.
#pragma once

#include <functional>

#include "host/frame_ring.h"
#include "host/resources.h"

namespace midframe::viewer {

class Swapchain {
 public:
  Swapchain(const host::Gpu& gpu, VkSurfaceKHR surface);
  ~Swapchain();
  Swapchain(const Swapchain&) = delete;
  Swapchain& operator=(const Swapchain&) = delete;

  [[nodiscard]] VkRenderPass render_pass() const { return render_pass_.get(); }
  [[nodiscard]] VkExtent2D size() const { return size_; }

  // False where there is no image to draw into this time.
  bool acquire(VkExtent2D window_size);
  // Ends the frame that is being recorded, and submits it.
  void present(host::FrameRing& frames, VkCommandBuffer commands, host::Texture& screen,
               const std::function<void()>& draw_overlay);

 private:
  struct Target {
    VkImage image = VK_NULL_HANDLE;
    host::Object<VkImageView> view;
    host::Object<VkFramebuffer> framebuffer;
    host::Object<VkSemaphore> drawn;
  };

  void create_render_pass();
  void rebuild(VkExtent2D window_size);
  [[nodiscard]] Target make_target(VkImage image) const;
  [[nodiscard]] host::Object<VkSemaphore> make_semaphore() const;

  const host::Gpu& gpu_;
  VkSurfaceKHR surface_;
  VkSurfaceFormatKHR format_{};
  host::Object<VkRenderPass> render_pass_;
  host::Object<VkSwapchainKHR> swapchain_;
  VkExtent2D window_size_{};
  VkExtent2D size_{};
  bool is_stale_ = true;
  std::vector<Target> targets_;
  // One more than there are frames in flight, since an image is acquired before the oldest is waited for.
  std::array<host::Object<VkSemaphore>, host::FrameRing::kFramesInFlight + 1> acquired_;
  size_t turn_ = 0;
  uint32_t index_ = 0;
};

}  // namespace midframe::viewer

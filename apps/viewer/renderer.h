// One frame in one command buffer: trace at half size, denoise, upscale and compose.
#pragma once

#include <array>
#include <optional>

#include "effects.h"
#include "pass.h"

namespace midframe::viewer {

constexpr std::array kStageNames{"trace", "denoise", "upscale", "compose"};

VkExtent2D render_size_for(VkExtent2D output);

class Renderer {
 public:
  // Frames up to the size `largest` need no new images and no new plan.
  Renderer(const host::Gpu& gpu, const std::string& model, VkExtent2D largest);

  // Begins a frame and records it. The caller adds its use of screen(), and submits it through frames().
  VkCommandBuffer record(const Settings& settings, VkExtent2D size);

  // Its corner holds the frame, in sRGB.
  host::Texture& screen() { return targets_->screen; }
  host::FrameRing& frames() { return frames_; }
  [[nodiscard]] const Effects& effects() const { return effects_; }
  // Means over recent frames: the GPU's time for each stage, and the CPU's for recording Midframe's two.
  [[nodiscard]] const std::array<double, kStageNames.size()>& stage_seconds() const { return stage_seconds_; }
  [[nodiscard]] double recording_seconds() const { return recording_seconds_; }

 private:
  struct Targets {
    Targets(const host::Gpu& gpu, VkExtent2D output);
    host::Texture color, albedo, normal, depth, motion, denoised, upscaled, screen;
  };

  void note_times();
  void trace(VkCommandBuffer commands, const Settings& settings, VkExtent2D size,
             const mf_upscale_frame& numbers);
  bool denoise(VkCommandBuffer commands, const Settings& settings, VkExtent2D size,
               const mf_upscale_frame& numbers, bool shows_view);
  bool upscale(VkCommandBuffer commands, Upscaler& upscaler, const host::Texture& color, VkExtent2D size,
               const mf_upscale_frame& numbers, bool profiles);

  const host::Gpu& gpu_;
  Effects effects_;
  Pass trace_;
  Pass compose_;
  std::optional<Targets> targets_;
  std::optional<OrbitCamera> previous_camera_;
  bool has_denoised_ = false;
  bool has_upscaled_ = false;
  std::array<double, kStageNames.size()> stage_seconds_{};
  double recording_seconds_ = 0;
  host::FrameRing frames_;  // Last, so that it waits for the GPU before the rest goes.
};

}  // namespace midframe::viewer

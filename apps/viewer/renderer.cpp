#include "renderer.h"

#include <algorithm>
#include <cmath>

namespace midframe::viewer {
namespace {

using host::Texture;

constexpr float kVerticalFov = 0.7F;
constexpr float kNearPlane = 0.1F;
constexpr float kFarPlane = 100;
constexpr VkImageUsageFlags kUsage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;

// These match the shaders.
struct Camera {
  std::array<float, 4> position;
  std::array<float, 4> forward;
};
struct TraceConstants {
  Camera camera;
  Camera previous;
  std::array<float, 2> jitter;
  VkExtent2D size;
  float near_plane;
  float far_plane;
  uint32_t seed;
  int32_t samples;
};
struct ComposeConstants {
  VkExtent2D size;
  VkExtent2D traced_size;
  VkExtent2D result_size;
  int32_t split;
  int32_t is_data;
};

Camera camera_of(const OrbitCamera& orbit) {
  constexpr float kTargetHeight = 0.8F;
  const float x = std::sin(orbit.yaw) * std::cos(orbit.pitch);
  const float y = std::sin(orbit.pitch);
  const float z = std::cos(orbit.yaw) * std::cos(orbit.pitch);
  return {{x * orbit.distance, y * orbit.distance + kTargetHeight, z * orbit.distance,
           std::tan(kVerticalFov / 2)},
          {-x, -y, -z}};
}

// Steady enough to read, and the first sample counts in full.
void blend(double& mean, double sample) { mean = mean == 0 ? sample : std::lerp(mean, sample, 0.1); }

}  // namespace

VkExtent2D render_size_for(VkExtent2D output) { return {(output.width + 1) / 2, (output.height + 1) / 2}; }

Renderer::Targets::Targets(const host::Gpu& gpu, VkExtent2D output)
    : color(gpu, render_size_for(output), VK_FORMAT_R16G16B16A16_SFLOAT, kUsage),
      albedo(gpu, color.size(), VK_FORMAT_R8G8B8A8_UNORM, kUsage),
      normal(gpu, color.size(), VK_FORMAT_R16G16B16A16_SFLOAT, kUsage),
      depth(gpu, color.size(), VK_FORMAT_R32_SFLOAT, kUsage),
      motion(gpu, color.size(), VK_FORMAT_R32G32_SFLOAT, kUsage),
      denoised(gpu, color.size(), VK_FORMAT_R16G16B16A16_SFLOAT, kUsage),
      upscaled(gpu, output, VK_FORMAT_R16G16B16A16_SFLOAT, kUsage),
      screen(gpu, output, VK_FORMAT_R8G8B8A8_UNORM, kUsage) {}

Renderer::Renderer(const host::Gpu& gpu, const std::string& model, VkExtent2D largest)
    : gpu_(gpu),
      effects_(gpu, model, render_size_for(largest)),
      trace_(gpu, "trace", 5, 0),
      compose_(gpu, "compose", 1, 2),
      targets_(std::in_place, gpu, largest),
      frames_(gpu, effects_.device().get()) {}

void Renderer::note_times() {
  const std::vector<double>& seconds = frames_.finished_seconds();
  for (size_t stage = 0; stage < seconds.size(); ++stage) blend(stage_seconds_.at(stage), seconds[stage]);
}

void Renderer::trace(VkCommandBuffer commands, const Settings& settings, VkExtent2D size,
                     const mf_upscale_frame& numbers) {
  Targets& t = *targets_;
  const TraceConstants constants{camera_of(settings.camera),
                                 camera_of(previous_camera_.value_or(settings.camera)),
                                 {numbers.jitter_x, numbers.jitter_y},
                                 size,
                                 kNearPlane,
                                 kFarPlane,
                                 static_cast<uint32_t>(frames_.number()),
                                 settings.samples};
  previous_camera_ = settings.camera;
  trace_.record(commands, frames_.number(), {&t.color, &t.albedo, &t.normal, &t.depth, &t.motion},
                std::as_bytes(std::span(&constants, 1)), size);
}

bool Renderer::denoise(VkCommandBuffer commands, const Settings& settings, VkExtent2D size,
                       const mf_upscale_frame& numbers, bool shows_view) {
  const VkRect2D rect{{}, size};
  const mf_vulkan_image color = targets_->color.rectangle(rect);
  const mf_vulkan_image albedo = targets_->albedo.rectangle(rect);
  const mf_vulkan_image normal = targets_->normal.rectangle(rect);
  const mf_vulkan_image output = targets_->denoised.rectangle(rect);
  const mf_vulkan_image depth = targets_->depth.rectangle(rect);
  const mf_vulkan_image motion = targets_->motion.rectangle(rect);
  const mf_temporal_frame frame{.jitter_x = numbers.jitter_x,
                                .jitter_y = numbers.jitter_y,
                                .near_plane = kNearPlane,
                                .far_plane = kFarPlane,
                                .reset = has_denoised_ ? 0 : 1,
                                .view = shows_view ? settings.view : MF_VIEW_RESULT};
  return effects_.denoise(commands, settings,
                          {.input = &color,
                           .albedo = &albedo,
                           .normal = &normal,
                           .output = &output,
                           .depth = &depth,
                           .motion = &motion,
                           .frame = &frame});
}

bool Renderer::upscale(VkCommandBuffer commands, Upscaler& upscaler, const Texture& color, VkExtent2D size,
                       const mf_upscale_frame& numbers, bool profiles) {
  const VkRect2D rect{{}, render_size_for(size)};
  const mf_vulkan_image input = color.rectangle(rect);
  const mf_vulkan_image depth = targets_->depth.rectangle(rect);
  const mf_vulkan_image motion = targets_->motion.rectangle(rect);
  const mf_vulkan_image output = targets_->upscaled.rectangle({{}, size});
  return upscaler.record(
      commands,
      {.color = &input, .depth = &depth, .motion = &motion, .output = &output, .profile = profiles ? 1 : 0},
      numbers);
}

VkCommandBuffer Renderer::record(const Settings& settings, VkExtent2D size) {
  if (const VkExtent2D room = screen().size(); size.width > room.width || size.height > room.height) {
    frames_.finish();
    targets_.emplace(gpu_, VkExtent2D{std::max(size.width, room.width), std::max(size.height, room.height)});
  }
  VkCommandBuffer commands = frames_.begin();
  note_times();
  Targets& t = *targets_;
  const VkExtent2D traced = render_size_for(size);
  Upscaler* upscaler = settings.upscales ? effects_.upscaler_for(size) : nullptr;
  mf_upscale_frame numbers{.near_plane = kNearPlane,
                           .far_plane = kFarPlane,
                           .vertical_fov = kVerticalFov,
                           .reset = has_upscaled_ ? 0 : 1,
                           .view = settings.view};
  if (upscaler != nullptr) {
    check(mf_upscale_jitter(frames_.number(), static_cast<int32_t>(traced.width),
                            static_cast<int32_t>(size.width), &numbers.jitter_x, &numbers.jitter_y));
  }

  // Everything stays in the general layout, and Midframe waits for earlier compute work by itself.
  for (Texture* texture :
       {&t.color, &t.albedo, &t.normal, &t.depth, &t.motion, &t.denoised, &t.upscaled, &t.screen}) {
    if (texture->layout() != VK_IMAGE_LAYOUT_GENERAL)
      texture->change_layout(commands, VK_IMAGE_LAYOUT_GENERAL);
  }
  host::full_barrier(commands);
  frames_.timestamp();
  trace(commands, settings, traced, numbers);
  frames_.timestamp();

  const auto start = std::chrono::steady_clock::now();
  // The last of the effects that have debug views shows them.
  has_denoised_ = settings.denoises && denoise(commands, settings, traced, numbers, upscaler == nullptr);
  const Texture& clean = has_denoised_ ? t.denoised : t.color;
  frames_.timestamp();
  has_upscaled_ =
      upscaler != nullptr && upscale(commands, *upscaler, clean, size, numbers, settings.profiles);
  frames_.timestamp();
  // The first frame also creates the denoiser.
  if (frames_.number() > 1)
    blend(recording_seconds_,
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());

  host::full_barrier(commands);
  const ComposeConstants view{
      size, traced, has_upscaled_ ? size : traced,
      static_cast<int32_t>(std::lround(settings.split * static_cast<float>(size.width))),
      (has_upscaled_ || (has_denoised_ && settings.is_temporal)) && settings.view != MF_VIEW_RESULT ? 1 : 0};
  compose_.record(commands, frames_.number(), {&t.screen, &t.color, has_upscaled_ ? &t.upscaled : &clean},
                  std::as_bytes(std::span(&view, 1)), size);
  frames_.timestamp();
  return commands;
}

}  // namespace midframe::viewer

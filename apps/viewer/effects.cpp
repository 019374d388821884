#include "effects.h"

#include <cstdio>

namespace midframe::viewer {
namespace {

Device adopt(const host::Gpu& gpu) {
  const mf_device_options common{.warning = [](void* /*user*/, const char* message) {
    std::fprintf(stderr, "midframe-viewer: warning: %s\n", message);
  }};
  mf_vulkan_device_options options = gpu.adoption();
  options.common = &common;
  return Device::adopt_vulkan(options);
}

}  // namespace

Effects::Effects(const host::Gpu& gpu, const std::string& model, VkExtent2D largest_render)
    : model_(model.empty() ? std::nullopt : std::optional<Model>(model)),
      device_(adopt(gpu)),
      largest_render_(largest_render) {}

bool Effects::denoise(VkCommandBuffer commands, const Settings& settings, mf_vulkan_denoise_job job) {
  const mf_temporal temporal = settings.is_temporal ? MF_TEMPORAL_CAUSAL : MF_TEMPORAL_OFF;
  denoiser_.get({settings.quality, temporal}, [this, quality = settings.quality, temporal] {
    return Denoiser(device_, {.width = static_cast<int32_t>(largest_render_.width),
                              .height = static_cast<int32_t>(largest_render_.height),
                              .guides = MF_GUIDES_ALBEDO_NORMAL,
                              .quality = quality,
                              .temporal = temporal});
  });
  job.profile = settings.profiles ? 1 : 0;
  // Until a denoiser of the new kind is there, the old one serves.
  if (denoiser_.latest_key().second == MF_TEMPORAL_OFF) {
    job.depth = job.motion = nullptr;
    job.frame = nullptr;
  }
  return denoiser_.latest()->record(commands, job);
}

Upscaler* Effects::upscaler_for(VkExtent2D output) {
  if (!model_) return nullptr;
  return upscaler_.get({output.width, output.height}, [this, model = model_->get(), output] {
    return Upscaler(device_, {.model = model,
                              .output_width = static_cast<int32_t>(output.width),
                              .output_height = static_cast<int32_t>(output.height)});
  });
}

std::vector<StepTime> Effects::step_times() const {
  std::vector<StepTime> times;
  const auto add = [&](auto* effect, const std::string& prefix) {
    if (effect == nullptr) return;
    effect->outcome();  // This brings the steps' times up to date.
    for (const mf_step_info& step : effect->steps()) times.push_back({prefix + step.name, step.seconds});
  };
  add(denoiser_.latest(), "denoise: ");
  add(upscaler_.latest(), "upscale: ");
  return times;
}

uint64_t Effects::memory_bytes() const {
  uint64_t bytes = 0;
  for (const mf_resource_info& kind : device_.resources()) bytes += kind.bytes.live;
  return bytes;
}

}  // namespace midframe::viewer

#include "effects.h"

#include <cstdio>

namespace midframe::viewer {

using host::check;
using host::create;

Effects::Effects(const host::Gpu& gpu, const std::string& model, VkExtent2D largest_render)
    : largest_render_(largest_render) {
  if (!model.empty()) model_ = create<mf_model>(mf_model_load_file, model.c_str());
  mf_device_options common = MF_INIT(mf_device_options);
  common.warning = [](void* /*user*/, const char* message) {
    std::fprintf(stderr, "midframe-viewer: warning: %s\n", message);
  };
  mf_vulkan_device_options options = gpu.adoption();
  options.common = &common;
  device_ = create<mf_device>(mf_vulkan_adopt_device, &options);
}

bool Effects::denoise(VkCommandBuffer commands, const Settings& settings, mf_vulkan_denoise_job job) {
  denoiser_.get(settings.quality, [this, quality = settings.quality] {
    const mf_denoiser_options options{.struct_size = sizeof(options),
                                      .width = static_cast<int32_t>(largest_render_.width),
                                      .height = static_cast<int32_t>(largest_render_.height),
                                      .guides = MF_GUIDES_ALBEDO_NORMAL,
                                      .quality = quality};
    return create<mf_denoiser>(mf_denoiser_create, device(), &options);
  });
  job.profile = settings.profiles ? 1 : 0;
  // Until one of the new quality is there, the old one serves.
  const mf_status status = mf_vulkan_record_denoise(denoiser_.latest(), commands, &job);
  if (status != MF_ERROR_NOT_READY) check(status);
  return status == MF_OK;
}

mf_upscaler* Effects::upscaler_for(VkExtent2D output) {
  return upscaler_.get({output.width, output.height}, [this, output] {
    const mf_upscaler_options options{.struct_size = sizeof(options),
                                      .model = model_.get(),
                                      .output_width = static_cast<int32_t>(output.width),
                                      .output_height = static_cast<int32_t>(output.height)};
    return create<mf_upscaler>(mf_upscaler_create, device(), &options);
  });
}

std::vector<StepTime> Effects::step_times() const {
  std::vector<StepTime> times;
  const auto add = [&](const auto* effect, const auto get_step, const char* prefix) {
    mf_step_info step = MF_INIT(mf_step_info);
    for (size_t i = 0; effect != nullptr && get_step(effect, i, &step) == MF_OK; ++i)
      times.push_back({prefix + std::string(step.name), step.seconds});
  };
  add(denoiser_.latest(), mf_denoiser_get_step, "denoise: ");
  add(upscaler_.latest(), mf_upscaler_get_step, "upscale: ");
  return times;
}

uint64_t Effects::memory_bytes() const {
  size_t count = 0;
  check(mf_device_get_resources(device(), nullptr, &count));
  std::vector<mf_resource_info> kinds(count, MF_INIT(mf_resource_info));
  check(mf_device_get_resources(device(), kinds.data(), &count));
  uint64_t bytes = 0;
  for (const mf_resource_info& kind : kinds) bytes += kind.bytes.live;
  return bytes;
}

}  // namespace midframe::viewer

#include "support/public_devices.h"

#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "support/pictures.h"

namespace mf::test {
namespace {

std::mutex warnings_mutex;
std::vector<std::string> warnings;

void hear(void* /*user*/, const char* message) {
  if (!std::string(message).starts_with("repaired")) ADD_FAILURE() << message;
  const std::scoped_lock lock(warnings_mutex);
  warnings.emplace_back(message);
}

}  // namespace

std::vector<Backend> all_backends() {
  std::vector<Backend> backends{{"cpu"}};
#ifdef MIDFRAME_TEST_WEBGPU
  backends.push_back({"webgpu_fp16", "webgpu", MF_PRECISION_FP16});
#endif
#ifdef MIDFRAME_TEST_VULKAN
  backends.push_back({"vulkan_fp32", "vulkan", MF_PRECISION_FP32, MF_DEVICE_NO_MATRICES});
  backends.push_back({"vulkan_fp16", "vulkan", MF_PRECISION_FP16, MF_DEVICE_NO_MATRICES});
  backends.push_back({"vulkan_matrices", "vulkan", MF_PRECISION_FP16});
  if (is_full_run())
    backends.push_back({"vulkan_standard", "vulkan", MF_PRECISION_FP16, MF_DEVICE_STANDARD_MATRICES});
#endif
  return backends;
}

const midframe::Device& open(const Backend& backend) {
  // Never destroyed: drivers do not survive being called from static destructors.
  static auto& devices = *new std::map<std::string, midframe::Device>();
  const mf_device_options options{.id = backend.id, .flags = backend.flags, .warning = hear};
  return devices.try_emplace(backend.name, options).first->second;
}

std::vector<std::string> take_warnings() {
  const std::scoped_lock lock(warnings_mutex);
  return std::exchange(warnings, {});
}

midframe::Denoiser make_denoiser(const Backend& backend, const Picture& input, mf_denoiser_options options) {
  options.width = input.width;
  options.height = input.height;
  options.precision = backend.precision;
  return {open(backend), options};
}

Picture denoise(const Backend& backend, const Render& render, const mf_denoiser_options& options,
                float scale) {
  Picture result = render.colour;
  std::ranges::fill(result.values, std::numeric_limits<float>::quiet_NaN());
  const mf_image images[] = {render.colour.image(), render.albedo.image(), render.normal.image(),
                             result.image()};
  make_denoiser(backend, render.colour, options)
      .run({.input = &images[0],
            .albedo = options.guides != MF_GUIDES_NONE ? &images[1] : nullptr,
            .normal = options.guides == MF_GUIDES_ALBEDO_NORMAL ? &images[2] : nullptr,
            .output = &images[3],
            .input_scale = scale});
  return result;
}

}  // namespace mf::test

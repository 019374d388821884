#include "denoise/denoiser.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "denoise/denoise_graph.h"
#include "plan/planner.h"
#include "runtime/image_overlap.h"

namespace mf {
namespace {

constexpr std::array kInputNames{"input", "albedo", "normal"};

std::shared_ptr<const Plan> make_plan(const Device& device, const DenoiseSettings& settings) {
  auto plan =
      std::make_shared<Plan>(plan_steps(build_denoise_graph(settings), device.target(settings.precision)));
  TileLimits limits;
  if (settings.max_memory_bytes != 0) {
    limits.max_working_bytes =
        settings.max_memory_bytes - std::min(settings.max_memory_bytes, device.fixed_bytes(*plan));
  }
  plan_tiles(*plan, limits);
  return plan;
}

Image gather(const Image& image, std::vector<std::byte>& storage) {
  Image dense = dense_image(image.extent, image.channels, image.type);
  storage.resize(dense.end_byte());
  dense.host = storage.data();
  gather_rows(image, 0, storage);
  return dense;
}

void check_size(const char* name, const Image& image, Extent wanted) {
  if (image.extent == wanted) return;
  fail(Fault::kInvalidArgument, "the ", name, " image is ", image.extent.width, "x", image.extent.height,
       ", but the denoiser is for ", wanted.width, "x", wanted.height);
}

}  // namespace

Denoiser::Denoiser(std::shared_ptr<Device> device, DenoiseSettings settings)
    : device_(std::move(device)),
      reads_host_memory_(device_->info().kind == DeviceKind::kCpu),
      settings_(std::move(settings)),
      plan_(make_plan(*device_, settings_)),
      runner_(device_->create_runner(plan_)),
      steps_(profile_steps(*plan_, *runner_)),
      step_seconds_(steps_.size()),
      spares_(kInputNames.size()) {}

void Denoiser::check(const DenoiseJob& job) const {
  for (size_t i = 0; i < job.inputs.size(); ++i)
    check_size(kInputNames.at(i), job.inputs[i], settings_.extent);
  check_size("output", job.output, settings_.extent);
  const int input_channels = job.inputs[0].channels;
  if (std::min(input_channels, 3) != std::min(job.output.channels, 3)) {
    fail(Fault::kInvalidArgument, "the input has ", input_channels, " channels, but the output has ",
         job.output.channels);
  }
  if (settings_.denoises_alpha && (input_channels != 4 || job.output.channels != 4)) {
    fail(Fault::kInvalidArgument, "to denoise alpha, the input and the output need four channels");
  }
  if (!std::isfinite(job.input_scale) || job.input_scale < 0) {
    fail(Fault::kInvalidArgument, "the input scale is ", job.input_scale,
         ", but must be positive, or 0 for automatic");
  }
}

// Tiles and blocks read their neighbours' inputs, so working truly in place would read results.
Image Denoiser::copy_aside(Image image, Spare& spare) {
  if (!image.buffer) return gather(image, spare.host);
  const int64_t first = image.first_byte();
  const auto bytes = static_cast<size_t>(image.end_byte() - first);
  if (!spare.buffer || spare.buffer->size() < bytes) spare.buffer = device_->create_buffer(bytes);
  spare.buffer->copy_from(*image.buffer, first, bytes);
  image.buffer = spare.buffer;
  image.offset -= first;
  return image;
}

DenoiseResult Denoiser::run(const DenoiseJob& job) {
  DenoiseResult result;
  std::vector<Binding> bindings;
  const bool is_unscaled = job.input_scale == 0 && !has_automatic_exposure(settings_.content);
  bindings.push_back({.parameter = is_unscaled ? 1 : job.input_scale});
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const Image& input = job.inputs[i];
    // A GPU works on copies of host images anyway.
    const bool is_at_risk = (input.buffer || reads_host_memory_) && overlaps(input, job.output);
    bindings.push_back({.image = is_at_risk ? copy_aside(input, spares_[i]) : input});
  }
  bindings.push_back({.image = job.output});
  bindings.push_back({.dense = &result.input_scale});

  result.report = run_with_progress(*runner_, bindings, job.keep_going,
                                    job.profile ? std::span(step_seconds_) : std::span<double>());
  return result;
}

}  // namespace mf

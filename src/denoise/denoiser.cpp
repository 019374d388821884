#include "denoise/denoiser.h"

#include <cmath>

#include "base/error.h"
#include "denoise/denoise_graph.h"
#include "runtime/image_overlap.h"
#include "runtime/image_size.h"

namespace mf {
namespace {

Image gather(const Image& image, std::vector<std::byte>& storage) {
  Image dense = dense_image(image.extent, image.channels, image.type);
  storage.resize(std::max<size_t>(storage.size(), dense.end_byte()));
  dense.host = storage.data();
  gather_rows(image, 0, std::span(storage).first(dense.end_byte()));
  return dense;
}

}  // namespace

void check_denoise_job(const DenoiseSettings& settings, std::span<const Image> inputs, const Image& output,
                       float input_scale, Extent size) {
  const char* measure = size == settings.extent ? "the denoiser is for" : "the input is";
  for (size_t i = 0; i < inputs.size(); ++i) check_size(kDenoiseInputNames.at(i), inputs[i], measure, size);
  check_size("output", output, measure, size);
  const int input_channels = inputs[0].channels;
  if (std::min(input_channels, 3) != std::min(output.channels, 3)) {
    fail(Fault::kInvalidArgument, "the input has ", input_channels, " channels, but the output has ",
         output.channels);
  }
  if (settings.denoises_alpha && (input_channels != 4 || output.channels != 4)) {
    fail(Fault::kInvalidArgument, "to denoise alpha, the input and the output need four channels");
  }
  if (!std::isfinite(input_scale) || input_scale < 0) {
    fail(Fault::kInvalidArgument, "the input scale is ", input_scale,
         ", but must be positive, or 0 for automatic");
  }
}

Denoiser::Denoiser(std::shared_ptr<Device> device, DenoiseSettings settings)
    : device_(std::move(device)),
      reads_host_memory_(device_->info().kind == DeviceKind::kCpu),
      settings_(std::move(settings)),
      sized_(std::make_shared<SizedDenoise>(*device_, settings_)),
      steps_(profile_steps(plan(), sized_->runner())),
      step_seconds_(steps_.size()),
      spares_(device_->input_copies(), settings_.extent.area()) {}

// Tiles and blocks read their neighbours' inputs, so working truly in place would read results.
Image Denoiser::copy_aside(Image image, InputCopy& spare) {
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
  const InputCopyPool::Turn spares = spares_.take_turn();
  spares->blocks.resize(kDenoiseInputNames.size());
  DenoiseResult result;
  std::vector<Binding> bindings;
  bindings.push_back({.parameter = requested_scale(settings_.content, job.input_scale)});
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const Image& input = job.inputs[i];
    // A GPU works on copies of host images anyway.
    const bool is_at_risk = (input.buffer || reads_host_memory_) && overlaps(input, job.output);
    bindings.push_back({.image = is_at_risk ? copy_aside(input, spares->blocks[i]) : input});
  }
  bindings.push_back({.image = job.output});
  bindings.push_back({.dense = &result.input_scale});

  sized_->resize(settings_.extent);
  result.report = run_with_progress(sized_->runner(), bindings, job.keep_going,
                                    job.profile ? std::span(step_seconds_) : std::span<double>());
  return result;
}

}  // namespace mf

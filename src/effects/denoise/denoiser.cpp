#include "effects/denoise/denoiser.h"

#include <cmath>

#include "base/error.h"
#include "effects/common/exposure.h"
#include "effects/denoise/denoise_graph.h"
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

Recipe denoise_recipe(const DenoiseSettings& settings) {
  return {.build_graph =
              [settings, networks = load_networks(settings)](Extent size) {
                DenoiseSettings sized = settings;
                sized.extent = size;
                return build_denoise_graph(sized, networks);
              },
          .blocked_type = [type = settings.precision](const Graph& /*graph*/) { return type; },
          .max_memory_bytes = settings.max_memory_bytes,
          .memory_halvings = settings.memory_halvings,
          .is_tiled = true};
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

Denoiser::Denoiser(const std::shared_ptr<Device>& device, DenoiseSettings settings)
    : reads_host_memory_(device->info().kind == DeviceKind::kCpu),
      settings_(std::move(settings)),
      instance_(device, settings_.extent, denoise_recipe(settings_)),
      bindings_(instance_.first().plan().binding_count),
      spares_(device->input_copies(), settings_.extent.area()) {}

// Tiles and sub-tiles read their neighbours' inputs, so working truly in place would read results.
Image Denoiser::copy_aside(Image image, InputCopy& spare) {
  if (!image.buffer) return gather(image, spare.host);
  const int64_t first = image.first_byte();
  const auto bytes = static_cast<size_t>(image.end_byte() - first);
  if (!spare.buffer || spare.buffer->size() < bytes)
    spare.buffer = instance_.plans().device().create_buffer(bytes);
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

  result.report = instance_.run(settings_.extent, bindings, job.keep_going, job.profile);
  return result;
}

std::shared_ptr<Executable> Denoiser::find_plan(const FrameDenoiseJob& job) {
  instance_.refuse_while_slicing();
  const std::span inputs = std::span(job.inputs).first(1 + settings_.guide_count);
  check_denoise_job(settings_, inputs, job.output, job.input_scale, inputs[0].extent);
  for (size_t i = 0; i < inputs.size(); ++i)
    check_apart("output", job.output, kDenoiseInputNames.at(i), inputs[i]);
  if (job.exposure && job.input_scale != 0)
    fail(Fault::kInvalidArgument, "only one of input_scale and exposure may be set");
  return instance_.find(job.output.extent);
}

FrameJob Denoiser::bind(const FrameDenoiseJob& job, const Executable& plan) {
  const int input_count = 1 + settings_.guide_count;
  bindings_[0].parameter = requested_scale(settings_.content, job.input_scale);
  for (int i = 0; i < input_count; ++i) bindings_[1 + i].image = job.inputs.at(i);
  bindings_[1 + input_count].image = job.output;
  FrameJob bound{.size = job.output.extent, .bindings = bindings_, .profile = job.profile};
  if (job.exposure) {
    // The first two steps still run, since they also look for negative components.
    bindings_[0].parameter = exposure::kScaleIsOnDevice;
    exposure_ = exposure_conversion(plan.plan(), *job.exposure);
    bound.conversions = {&exposure_, 1};
  }
  return bound;
}

bool Denoiser::record(gpu::Encoder& commands, const FrameDenoiseJob& job) {
  const std::shared_ptr<Executable> plan = find_plan(job);
  if (plan) instance_.record(commands, plan, bind(job, *plan));
  return plan != nullptr;
}

bool Denoiser::start_slices(const FrameDenoiseJob& job) {
  const std::shared_ptr<Executable> plan = find_plan(job);
  if (plan) instance_.start_slices(plan, bind(job, *plan));
  return plan != nullptr;
}

}  // namespace mf

#include "commands/frame_upscaler.h"

#include <algorithm>
#include <utility>

namespace midframe::tool {
namespace {

mf_upscale_frame numbers_of(const UpscaleRequest& request) {
  const DepthKind kind = request.input.depth_kind.value_or(DepthKind::kPlanar);
  const Camera& camera = request.input.camera;
  return {.exposure = request.exposure,
          .near_plane = static_cast<float>(camera.near_plane),
          .far_plane = static_cast<float>(camera.far_plane),
          .vertical_fov = static_cast<float>(camera.vertical_fov),
          .depth_flags = (is_reversed(kind) ? uint32_t{MF_DEPTH_REVERSED} : 0) |
                         (is_infinite(kind) ? uint32_t{MF_DEPTH_INFINITE} : 0),
          .view = request.view};
}

Pixels blank(const mf_upscaler_options& options, int channels) {
  return {options.output_width, options.output_height, channels,
          std::vector<float>(static_cast<size_t>(options.output_width) * options.output_height * channels)};
}

double run(Upscaler& upscaler, const Pixels& source, const InputFrame& frame, const mf_upscale_frame& numbers,
           Pixels& result) {
  const mf_image colour = image(source.values.data(), source.width, source.height, source.channels);
  const mf_image depth = image(frame.depth.data(), source.width, source.height, 1);
  const mf_image motion = image(frame.motion.data(), source.width, source.height, 2);
  const mf_image output = image(result.values.data(), result.width, result.height, result.channels);
  return upscaler.run({.color = &colour, .depth = &depth, .motion = &motion, .output = &output}, numbers)
      .device_seconds;
}

}  // namespace

FrameUpscaler::FrameUpscaler(const Device& device, const Model& model, const UpscaleRequest& request,
                             Size render_size, Size output_size)
    : device_(device),
      options_{.model = model.get(),
               .output_width = output_size.width,
               .output_height = output_size.height,
               .max_render_width = render_size.width,
               .max_render_height = render_size.height,
               .history_precision = request.history},
      numbers_(numbers_of(request)),
      colour_(device, options_) {}

FrameUpscaler::Result FrameUpscaler::process(const InputFrame& frame, Pair jitter, bool is_cut,
                                             bool with_alpha) {
  mf_upscale_frame numbers = numbers_;
  numbers.jitter_x = static_cast<float>(jitter.x);
  numbers.jitter_y = static_cast<float>(jitter.y);
  numbers.reset = is_cut ? 1 : 0;
  Pixels pixels = blank(options_, with_alpha ? frame.colour.channels : 3);
  double seconds = run(colour_, frame.colour, frame, numbers, pixels);
  const bool needs_alpha = with_alpha && !is_opaque(frame.colour);
  if (!std::exchange(alpha_has_history_, needs_alpha)) numbers.reset = 1;
  if (needs_alpha) seconds += add_alpha(frame, numbers, pixels);
  return {std::move(pixels), seconds};
}

double FrameUpscaler::add_alpha(const InputFrame& frame, mf_upscale_frame numbers, Pixels& result) {
  if (!alpha_) alpha_.emplace(device_, options_);
  Pixels grey{frame.colour.width, frame.colour.height, 3};
  grey.values.reserve(3 * frame.depth.size());
  for (size_t i = 3; i < frame.colour.values.size(); i += 4)
    grey.values.insert(grey.values.end(), 3, frame.colour.values[i]);
  numbers.exposure = 1;
  Pixels upscaled = blank(options_, 3);
  const double seconds = run(*alpha_, grey, frame, numbers, upscaled);
  for (size_t i = 0; i < upscaled.values.size() / 3; ++i)
    result.values[4 * i + 3] = std::min(upscaled.values[3 * i], 1.0F);
  return seconds;
}

uint64_t FrameUpscaler::memory_bytes() const {
  return colour_.info().memory_bytes + (alpha_ ? alpha_->info().memory_bytes : 0);
}

}  // namespace midframe::tool

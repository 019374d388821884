#include "commands/frame_upscaler.h"

#include <algorithm>
#include <utility>

#include "alpha/straight_color.h"

namespace midframe::tool {
namespace {

mf_upscale_frame numbers_of(const UpscaleRequest& request) {
  const DepthKind kind = request.input.depth_kind_in_use();
  const Camera& camera = request.input.camera;
  return {.exposure = request.exposure,
          .near_plane = static_cast<float>(camera.near_plane),
          .far_plane = static_cast<float>(camera.far_plane),
          .vertical_fov = static_cast<float>(camera.vertical_fov),
          .depth_flags = depth_flags_of(kind),
          .view = request.view};
}

Pixels blank(const mf_upscaler_options& options, int channels) {
  return {options.output_width, options.output_height, channels,
          std::vector<float>(static_cast<size_t>(options.output_width) * options.output_height * channels)};
}

double run(Upscaler& upscaler, const Pixels& source, const InputLayer& layer, const mf_upscale_frame& numbers,
           Pixels& result) {
  const mf_image colour = image(source.values.data(), source.width, source.height, source.channels);
  const mf_image depth = image(layer.depth.data(), source.width, source.height, 1);
  const mf_image motion = image(layer.motion.data(), source.width, source.height, 2);
  const mf_image output = image(result.values.data(), result.width, result.height, result.channels);
  return upscaler.run({.color = &colour, .depth = &depth, .motion = &motion, .output = &output}, numbers)
      .device_seconds;
}

// The alpha where it is 0 or 1 over the 3x3 pixels around one, and elsewhere `filtered`.
float keep_flat_alpha(const Pixels& pixels, int x, int y, float filtered) {
  const auto alpha = [&](int column, int row) {
    return pixels.values[4 * (static_cast<size_t>(row) * pixels.width + column) + 3];
  };
  const float own = alpha(x, y);
  if (own != 0 && own != 1) return filtered;
  for (int row = std::max(y - 1, 0); row < std::min(y + 2, pixels.height); ++row) {
    for (int column = std::max(x - 1, 0); column < std::min(x + 2, pixels.width); ++column)
      if (alpha(column, row) != own) return filtered;
  }
  return own;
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
      output_(request.output),
      colour_(device, options_) {}

FrameUpscaler::Result FrameUpscaler::process(const InputLayer& layer, Pair jitter, bool is_cut,
                                             bool with_alpha) {
  mf_upscale_frame numbers = numbers_;
  numbers.jitter_x = static_cast<float>(jitter.x);
  numbers.jitter_y = static_cast<float>(jitter.y);
  numbers.reset = is_cut ? 1 : 0;
  const bool needs_alpha = with_alpha && !is_opaque(layer.colour);
  std::optional<Pixels> straight;
  if (needs_alpha && !has_met_glow_) {
    const Holes holes = find_holes(layer.colour, true);
    has_met_glow_ = !stores_straight_color(output_.file, layer.outline.type(), output_.bit_depth) &&
                    has_glow(layer.colour, holes);
    if (has_met_glow_) {
      numbers.reset = 1;  // The history is of straight colour.
    } else {
      straighten_and_fill(straight.emplace(layer.colour), holes, true);
    }
  }
  Pixels pixels = blank(options_, with_alpha ? layer.colour.channels : 3);
  double seconds = run(colour_, straight ? *straight : layer.colour, layer, numbers, pixels);
  if (!std::exchange(alpha_has_history_, needs_alpha)) numbers.reset = 1;
  if (needs_alpha) seconds += add_alpha(layer, numbers, pixels);
  if (straight) multiply_by_alpha(pixels);
  return {std::move(pixels), seconds};
}

double FrameUpscaler::add_alpha(const InputLayer& layer, mf_upscale_frame numbers, Pixels& result) {
  if (!alpha_) alpha_.emplace(device_, options_);
  Pixels grey{layer.colour.width, layer.colour.height, 3};
  grey.values.reserve(3 * layer.depth.size());
  for (size_t i = 3; i < layer.colour.values.size(); i += 4)
    grey.values.insert(grey.values.end(), 3, layer.colour.values[i]);
  numbers.exposure = 1;
  Pixels upscaled = blank(options_, 3);
  const double seconds = run(*alpha_, grey, layer, numbers, upscaled);
  size_t i = 0;
  for (int y = 0; y < result.height; ++y) {
    const int row = (2 * y + 1) * grey.height / (2 * result.height);
    for (int x = 0; x < result.width; ++x, ++i) {
      const int column = (2 * x + 1) * grey.width / (2 * result.width);
      result.values[4 * i + 3] =
          keep_flat_alpha(layer.colour, column, row, std::clamp(upscaled.values[3 * i], 0.0F, 1.0F));
    }
  }
  return seconds;
}

uint64_t FrameUpscaler::memory_bytes() const {
  return colour_.info().memory_bytes + (alpha_ ? alpha_->info().memory_bytes : 0);
}

}  // namespace midframe::tool

#include "effects/denoise/denoise_job.h"

#include <cmath>

#include "effects/denoise/denoise_graph.h"
#include "runtime/image_size.h"

namespace mf {
namespace {

void check_motion(const char* name, const Image& motion, Extent size) {
  check_size(name, motion, "the input is", size);
  if (motion.channels < 2)
    fail(Fault::kInvalidArgument, "the ", name, " image has one channel, but needs two");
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

void check_temporal_input(const DenoiseSettings& settings, const TemporalInput& input, Extent size) {
  check_size("depth", input.depth, "the input is", size);
  check_motion("motion", input.motion, size);
  if (input.next_motion) check_motion("next_motion", *input.next_motion, size);
  if (input.is_context && settings.temporal != Temporal::kWindow)
    fail(Fault::kInvalidArgument, "only a window takes frames as context");
  for (const int axis : {0, 1}) {
    if (!(std::abs(input.jitter[axis]) <= 0.5F))
      fail(Fault::kInvalidArgument, "the jitter is ", input.jitter[axis], ", but must be -0.5 to 0.5 pixels");
    if (!std::isfinite(input.motion_scale[axis]))
      fail(Fault::kInvalidArgument, "the motion scale is ", input.motion_scale[axis], ", but must be finite");
  }
  if (!input.planes) return;
  const auto [near_plane, far_plane] = *input.planes;
  const bool are_in_order = near_plane > 0 && far_plane > near_plane && std::isfinite(far_plane);
  if (!are_in_order) {
    fail(Fault::kInvalidArgument, "the planes are at ", near_plane, " and ", far_plane,
         ", but need 0 < near < far, unless depth is flagged as infinite or as a distance");
  }
}

temporal::Frame describe_temporal_frame(const DenoiseSettings& settings, const Image& color,
                                        const TemporalInput& input, std::array<float, 2> previous_jitter) {
  const std::array planes = input.planes.value_or(std::array{0.0F, 1.0F});
  return {.size = color.extent,
          .previous_size = color.extent,
          .motion_scale = input.motion_scale,
          .jitter_step = {input.jitter[0] - previous_jitter[0], input.jitter[1] - previous_jitter[1]},
          .depth = input.depth_kind,
          .depth_offset = planes[0] / (planes[1] - planes[0]),
          .ceiling = is_hdr(settings.content) ? temporal::kLargestColor : 1,
          .has_alpha = color.channels == 4 ? 1 : 0,
          .view = input.view};
}

Image blended_part(Image output, const temporal::Frame& frame) {
  if (output.channels == 4 && frame.has_alpha == 0 && !output.external.is_texture) output.channels = 3;
  return output;
}

}  // namespace mf

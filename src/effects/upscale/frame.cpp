#include "effects/upscale/frame.h"

#include <cfloat>
#include <numbers>

#include "base/error.h"

namespace mf {
namespace {

void check_number(bool holds, const char* name, float value, const char* rule) {
  if (!holds) fail(Fault::kInvalidArgument, name, " is ", value, ", but must be ", rule);
}

void describe_camera(const Camera& camera, nss::Frame& frame) {
  // Far from where one over a plane's distance would overflow or vanish.
  constexpr float kNearest = 1e-20F;
  constexpr float kFarthest = 1e20F;
  check_number(camera.near_plane >= kNearest && camera.near_plane <= kFarthest, "the near plane",
               camera.near_plane, "above 0");
  check_number(
      camera.is_infinite || (camera.far_plane > camera.near_plane && std::isfinite(camera.far_plane)),
      "the far plane", camera.far_plane, "beyond the near plane, unless depth is flagged as infinite");
  check_number(camera.vertical_fov > 0 && camera.vertical_fov < std::numbers::pi_v<float>,
               "the field of view", camera.vertical_fov, "between 0 and pi, in radians");
  const double near = camera.near_plane + (camera.is_infinite && !camera.is_reversed ? FLT_EPSILON : 0.0);
  const double at_far = camera.is_infinite ? FLT_EPSILON / near : 1.0 / camera.far_plane;
  frame.is_reversed = camera.is_reversed;
  frame.closeness_at_far = static_cast<float>(at_far);
  frame.closeness_range = static_cast<float>(1 / near - (camera.is_infinite ? 0 : at_far));
  frame.tan_half_fov = std::tan(camera.vertical_fov / 2);
}

float halton(uint64_t index, uint64_t base) {
  double value = 0;
  for (double unit = 1; index > 0; index /= base) {
    unit /= static_cast<double>(base);
    value += unit * static_cast<double>(index % base);
  }
  return static_cast<float>(value - 0.5);
}

}  // namespace

void check_ratio(const char* side, int render, int output) {
  if (output < 1 || output > nss::kMaxOutputSide)
    fail(Fault::kInvalidArgument, "the output ", side, " is ", output, ", but must be 1 to ",
         nss::kMaxOutputSide);
  if (render < std::max(output / 2, 1) || render > output) {
    fail(Fault::kInvalidArgument, "the render ", side, " is ", render, ", but for an output ", side, " of ",
         output, " it must be ", std::max(output / 2, 1), " to ", output);
  }
}

nss::Frame describe_frame(const UpscaleFrame& frame, Extent render, Extent output,
                          const nss::Axes* previous) {
  check_ratio("width", render.width, output.width);
  check_ratio("height", render.height, output.height);
  for (const int axis : {0, 1}) {
    check_number(std::abs(frame.jitter[axis]) <= 0.5F, "the jitter", frame.jitter[axis],
                 "-0.5 to 0.5 render pixels");
    check_number(std::isfinite(frame.motion_scale[axis]), "the motion scale", frame.motion_scale[axis],
                 "finite");
  }
  check_number(frame.exposure == 0 || (std::isnormal(frame.exposure) && frame.exposure > 0), "the exposure",
               frame.exposure, "above 0, or 0 for automatic");
  nss::Frame result{.axes = {{{render.width, output.width, frame.jitter[0]},
                              {render.height, output.height, frame.jitter[1]}}},
                    .previous = {{{render.width, output.width}, {render.height, output.height}}},
                    .is_reset = frame.is_reset || previous == nullptr,
                    .motion_scale = frame.motion_scale,
                    .exposure = frame.exposure,
                    .view = frame.view};
  if (!result.is_reset) result.previous = *previous;
  describe_camera(frame.camera, result);
  return result;
}

std::array<float, 2> standard_jitter(uint64_t frame, int render_width, int output_width) {
  check_ratio("width", render_width, output_width);
  const auto period = static_cast<uint64_t>(8LL * output_width * output_width / render_width / render_width);
  return {halton(frame % period + 1, 2), halton(frame % period + 1, 3)};
}

float mip_bias(int render_width, int output_width) {
  check_ratio("width", render_width, output_width);
  return std::log2(static_cast<float>(render_width) / static_cast<float>(output_width)) - 1;
}

}  // namespace mf

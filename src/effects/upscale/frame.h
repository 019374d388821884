// One frame as its renderer describes it.
#pragma once

#include "base/rect.h"
#include "effects/upscale/nss.h"

namespace mf {

struct Camera {
  float near_plane = 0;
  float far_plane = 0;
  float vertical_fov = 0;
  bool is_reversed = false;
  bool is_infinite = false;
};

struct UpscaleFrame {
  std::array<float, 2> jitter{};
  std::array<float, 2> motion_scale{1, 1};
  float exposure = 0;  // 0: automatic.
  Camera camera;
  bool is_reset = false;
  nss::View view = nss::View::kResult;
};

// Fails on a number that is out of range. `previous` is null for the first frame.
nss::Frame describe_frame(const UpscaleFrame& frame, Extent render, Extent output, const nss::Axes* previous);

// Fails unless the output's side is one to two times the render's.
void check_ratio(const char* side, int render, int output);

std::array<float, 2> standard_jitter(uint64_t frame, int render_width, int output_width);
float mip_bias(int render_width, int output_width);

}  // namespace mf

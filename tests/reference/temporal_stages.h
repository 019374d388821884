// The stages of effects/denoise/temporal.h, plainly and in double precision.
#pragma once

#include <vector>

#include "effects/denoise/temporal_operators.h"
#include "reference/image_stages.h"

namespace mf::reference {

using Words = std::vector<uint32_t>;

struct TexelValue {
  repair::Pixel color;
  int tag;
};
TexelValue read_texel(const Words& words, int64_t texel);

struct SurfaceValue {
  std::array<double, 2> motion;
  int depth_key;
  double edge;
  double noise;
};
SurfaceValue read_surface(const Words& words, int64_t texel);

// Each takes its operator's inputs in their order, and gives its output. What it does not write is 0.
Words keep_frame(const op::KeepFrame& stage, const temporal::Frame& frame, const std::vector<Array>& images,
                 double scale);
Words keep_samples(const op::KeepSamples& stage, const std::vector<Array>& images);
Words compare(const op::Compare& stage, const temporal::Frame& frame, const std::vector<Words>& frames);
Words judge(const op::Judge& stage, const temporal::Frame& frame, const Words& sums);
Words accumulate(const temporal::Frame& frame, const std::vector<Words>& frames, const Words& verdicts);
Words keep_result(const Array& denoised, const Words& blend);
// `image` has its shape already. Gives the next history.
Words blend(const op::Blend& stage, const temporal::Frame& frame, const std::vector<Words>& frames,
            const Words& verdicts, Array& image);

}  // namespace mf::reference

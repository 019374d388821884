// Steps that are too small, or too bound by memory, to gain from a kernel for each SIMD target.
#pragma once

#include <array>
#include <span>

#include "backends/cpu/feature_map.h"
#include "compiler/plan.h"
#include "ir/gamut.h"

namespace mf::cpu {

struct RemapJob {
  struct Source {
    FeatureMap features;
    int channels = 0;
  };
  RemapStep step;
  std::array<Source, kMaxStepInputs> sources;
  FeatureMap output;
  int output_channels = 0;
  Rect region;
};

// Does row y of the job's region.
void remap(const RemapJob& job, int y);

// 0 where no cell has light.
float automatic_exposure(std::span<const float> cell_luminances);
// From the three planes of the cells' own amounts.
gamut::Desaturation needed_desaturation(std::span<const float> cell_amounts);

}  // namespace mf::cpu

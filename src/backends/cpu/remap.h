// RemapStep, which is too bound by memory to gain from a kernel for each SIMD target.
#pragma once

#include <array>

#include "backends/cpu/blocked_view.h"
#include "compiler/plan.h"

namespace mf::cpu {

struct RemapJob {
  struct Source {
    BlockedView blocked;
    int channels = 0;
  };
  RemapStep step;
  std::array<Source, kMaxStepInputs> sources;
  BlockedView output;
  int output_channels = 0;
  Rect region;
};

// Does row y of the job's region.
void remap(const RemapJob& job, int y);

}  // namespace mf::cpu

// PackStep and UnpackStep.
#pragma once

#include "backends/cpu/blocked_view.h"
#include "backends/cpu/primitives.h"

namespace mf::cpu {

struct LayoutMoveJob {
  const Primitives* primitives;
  const Operand* operand;
  std::byte* tensor;  // Its element (0, 0, 0).
  BlockedView blocked;
  int channels;
  Rect region;
};

// Each does row y of the job's region.
void pack_blocked(const LayoutMoveJob& job, int y);
void unpack_blocked(const LayoutMoveJob& job, int y);

}  // namespace mf::cpu

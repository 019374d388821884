// Graph to Plan. Needs no device, only its Target.
#pragma once

#include <cstdint>
#include <limits>

#include "compiler/plan.h"

namespace mf {

struct TileLimits {
  uint64_t max_working_bytes = std::numeric_limits<uint64_t>::max();
  // Keeps memory bounded for any image. 1440p fits in one tile, and margins cost 2% at 4K.
  int64_t max_pixels = 4'500'000;
  // Below this the margins, about 100 pixels a side, cost much time and save little memory.
  int min_side = 128;
  // The sizes of buffers that are there already. Values go into them as far as they fit.
  std::vector<uint64_t> existing_buffers;
};

// How floats between the graph's inputs and outputs are stored. Blocked tensors have the target's type, and
// are used only where that is precise enough.
enum class Precision { kDeclared, kFp32, kFp16, kFp16Weights };

struct StepOptions {
  bool fuses = true;  // Without, no pass runs, and each node that is no view has a step of its own.
  Precision precision = Precision::kDeclared;
  bool allows_half_sums = false;  // Convolutions of blocked halves may sum in fp16, where that is faster.
};

// The first half of planning: passes, layouts and steps.
Plan plan_steps(const Graph& graph, const Target& target, const StepOptions& options = {});

// The second half: the largest tiles within the limits, or else the smallest; then fusion groups and memory.
// Fails, naming the value, if one is too large for the device even so.
void plan_tiles(Plan& plan, const TileLimits& limits = {});

}  // namespace mf

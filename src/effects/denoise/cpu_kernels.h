// What the denoiser's kernels on the CPU are given.
#pragma once

#include "backends/cpu/blocked_view.h"
#include "effects/common/cpu_kernels.h"
#include "effects/denoise/operators.h"

namespace mf::cpu {

// The value of a grey image at (x, y), where it is 0 or 1 over the 3x3 pixels around.
std::optional<float> flat_alpha(const Pixels& alpha, int x, int y);

// Copies `count` pixels of a row between two grey images, bit for bit where their types are the same.
void copy_grey(const Pixels& source, const Pixels& destination, int x, int y, int count);

struct EncodeJob {
  const op::Encode* encode;
  float scale;
  gamut::Desaturation desaturation;
  std::array<Pixels, 3> images;
  RepairMap* repairs;
  BlockedView output;
  Rect region;
};

struct DecodeJob {
  const op::Decode* decode;
  float scale;
  gamut::Desaturation desaturation;
  BlockedView input;
  Pixels alpha;  // Grey; without channels when there is nothing to copy or to follow.
  Pixels output;
  Rect region;
};

// Each does row y of its job's region.
struct DenoiseKernels {
  void (*encode)(const EncodeJob& job, int y);
  void (*decode)(const DecodeJob& job, int y);

  static const DenoiseKernels kBaseline, kAvx2, kAvx512;
};

}  // namespace mf::cpu

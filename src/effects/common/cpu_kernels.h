// What the effects' kernels on the CPU share.
#pragma once

#include <optional>

#include "backends/cpu/pixels.h"
#include "effects/common/exposure.h"
#include "effects/common/gamut.h"

namespace mf::cpu {

// What a broken pixel reads as, in three channels; nothing for a sound one. See effects/common/repair.h.
std::optional<std::array<float, 3>> replacement(const Pixels& image, int x, int y);

// These two read the result of op::Exposure.
inline float scale_in(const float* planes) { return exposure::usable(planes[0]); }
inline gamut::Desaturation desaturation_in(const float* planes) {
  return {{planes[1], planes[2], planes[3]}};
}

struct LuminanceJob {
  Pixels image;
  op::CellLuminance operation;
  float* cells;
  Extent cell_extent;
  Rect region;
};

struct ExposureKernels {
  void (*measure_cells)(const LuminanceJob& job, int y);

  static const ExposureKernels kBaseline, kAvx2, kAvx512;
};

}  // namespace mf::cpu

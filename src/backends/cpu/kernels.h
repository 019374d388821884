// The kernels that are compiled once for each SIMD target, and what they are given.
#pragma once

#include "backends/cpu/blocked_view.h"
#include "backends/cpu/primitives.h"
#include "backends/cpu/winograd.h"
#include "base/arithmetic.h"

namespace mf::cpu {

// The tiles of a convolution's launch. They start at its corner, and are numbered along its rows.
struct TileGrid {
  TileGrid(const Rect& region, bool pool)
      : area(pool ? Rect{2 * region.x0, 2 * region.y0, 2 * region.x1, 2 * region.y1} : region),
        columns(ceil_div(area.width(), kTile)),
        count(columns * ceil_div(area.height(), kTile)) {}

  Rect area;  // Before pooling.
  int columns;
  int count;

  [[nodiscard]] int groups() const { return ceil_div(count, kGroup); }
};

struct ConvJob {
  const ConvStep* step;
  const ConvLayout* layout;
  const float* weights;
  const float* bias;
  bool relu;
  bool pool;
  BlockedView coarse;
  BlockedView fine;
  BlockedView output;
  Rect region;
  TileGrid grid;
};

// The widest vectors that a kernel may use.
enum class Simd { kBaseline, kAvx2, kAvx512 };

struct Kernels {
  const char* name;
  Simd simd;
  PanelShape panel_shape;
  // At most kMaxBatchGroups groups of tiles. `scratch` has layout.scratch_floats().
  void (*convolve)(const ConvJob& job, int first_group, int end_group, float* scratch);
  // Multiplies and adds in registers, and returns how many operations that was.
  double (*exercise)(int rounds);
  Primitives primitives;
};

extern const Kernels kBaselineKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
// These differ from the two above in their products of integers alone.
extern const Kernels kAvx2VnniKernels;
extern const Kernels kAvx512VnniKernels;
#endif

}  // namespace mf::cpu

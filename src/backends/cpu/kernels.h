// The kernels that are compiled once for each SIMD target, and what they are given.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/cpu/feature_map.h"
#include "backends/cpu/nss_job.h"
#include "backends/cpu/pixels.h"
#include "backends/cpu/primitives.h"
#include "backends/cpu/winograd.h"
#include "base/arithmetic.h"
#include "ir/gamut.h"
#include "ir/operators.h"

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
  FeatureMap coarse;
  FeatureMap fine;
  FeatureMap output;
  Rect region;
  TileGrid grid;
};

struct LuminanceJob {
  Pixels image;
  op::CellLuminance operation;
  float* cells;
  Extent cell_extent;
  Rect region;
};

struct EncodeJob {
  const op::Encode* encode;
  float scale;
  gamut::Desaturation desaturation;
  std::array<Pixels, 3> images;
  RepairMap* repairs;
  FeatureMap output;
  Rect region;
};

struct DecodeJob {
  const op::Decode* decode;
  float scale;
  gamut::Desaturation desaturation;
  FeatureMap input;
  Pixels alpha;  // Grey; without channels when there is nothing to copy or to follow.
  Pixels output;
  Rect region;
};

struct Kernels {
  const char* name;
  PanelShape panel_shape;
  // At most kMaxBatchGroups groups of tiles. `scratch` has layout.scratch_floats().
  void (*convolve)(const ConvJob& job, int first_group, int end_group, float* scratch);
  // Each does row y of its job's region.
  void (*measure_cells)(const LuminanceJob& job, int y);
  void (*encode)(const EncodeJob& job, int y);
  void (*decode)(const DecodeJob& job, int y);
  // `scratch` has NssPatch::kBytes.
  void (*prepare_nss)(const NssJob& job, const Rect& tile, std::byte* scratch);
  void (*resolve_nss)(const NssJob& job, const Rect& tile, std::byte* scratch);
  // Multiplies and adds in registers, and returns how many operations that was.
  double (*exercise)(int rounds);
  Primitives primitives;
};

// Those that this processor can run, best first.
std::vector<const Kernels*> runnable_kernels();

extern const Kernels kBaselineKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
// These differ from the two above in their products of integers alone.
extern const Kernels kAvx2VnniKernels;
extern const Kernels kAvx512VnniKernels;
#endif

}  // namespace mf::cpu

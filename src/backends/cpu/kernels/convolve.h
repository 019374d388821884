// A convolution of one batch of tiles: transform the inputs, multiply, transform the products back.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/direct_conv.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/transforms.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Tiles side by side in one row of the grid. (x, y) is the first one's corner, before pooling.
struct TileRun {
  int x;
  int y;
  int count;
  int index_in_batch;

  [[nodiscard]] Rect rect() const { return {x, y, x + count * kTile, y + kTile}; }
};

// `rect` in a value that is `scale` times smaller, grown by `halo` on every side.
HWY_INLINE Rect scaled_with_halo(const Rect& rect, int scale, int halo) {
  return {rect.x0 / scale - halo, rect.y0 / scale - halo, rect.x1 / scale + halo, rect.y1 / scale + halo};
}

// Of a run's tiles, which start `step` apart at (x, y) and are `side` wide, those wholly inside a rectangle.
struct InnerTiles {
  HWY_INLINE InnerTiles(const Rect& rect, int x, int y, int step, int side) {
    if (y < rect.y0 || y + side > rect.y1) return;
    first = ceil_div(std::max(rect.x0 - x, 0), step);
    end = std::max(rect.x1 - x - side + step, 0) / step;
  }
  [[nodiscard]] bool has(int tile) const { return tile >= first && tile < end; }

  int first = 0;
  int end = 0;
};

// Copies a square patch at (x, y), with zeros for what lies outside `readable`.
inline HWY_NOINLINE void pad_patch(const BlockedView& source, const Rect& readable, int block, int x, int y,
                                   int side, float* patch) {
  for (int i = 0; i < side * side; ++i) clear_block(patch + i * kBlock);
  const Rect part = intersection(readable, {x, y, x + side, y + side});
  if (part.empty()) return;
  for (int row = part.y0; row < part.y1; ++row) {
    const float* from = source.at(block, part.x0, row);
    float* to = patch + ((row - y) * side + part.x0 - x) * kBlock;
    for (int i = 0; i < part.width(); ++i) copy_block(from + i * kBlock, to + i * kBlock);
  }
}

// Copies the part of a square tile at (x, y) that lies in the job's region.
inline HWY_NOINLINE void write_cut_tile(const ConvJob& job, int block, int x, int y, int side,
                                        const float* tile) {
  const int width = std::min(side, job.region.x1 - x);
  for (int row = 0; row < std::min(side, job.region.y1 - y); ++row) {
    float* to = job.output.at(block, x, y + row);
    for (int i = 0; i < width; ++i) copy_block(tile + (row * side + i) * kBlock, to + i * kBlock);
  }
}

template <int kSide>
HWY_NOINLINE void transform_inputs(const ConvJob& job, const TileRun& run, float* scratch) {
  constexpr bool kIsCoarse = kSide == kCoarsePatch;
  constexpr int kScale = kIsCoarse ? 2 : 1;
  constexpr int kStep = kTile / kScale;
  const BlockedView& source = kIsCoarse ? job.coarse : job.fine;
  const int channels = kIsCoarse ? job.layout->coarse_channels : job.layout->fine_channels;
  // Every pixel of a patch affects the rounding of the whole tile, so those that no output needs are zero.
  const Rect readable = intersection(source.view.window, scaled_with_halo(job.grid.area, kScale, 1));
  const int x = run.x / kScale - 1;
  const int y = run.y / kScale - 1;
  const int count = run.count;
  const InnerTiles inner(readable, x, y, kStep, kSide);
  const ptrdiff_t source_row_floats = source.row_floats();
  HWY_ALIGN float padded[kSide * kSide * kBlock];

  scratch += (kIsCoarse ? job.layout->fine_blocks : 0) * kScratchBlockFloats + kSlotFloats +
             run.index_in_batch * kBlock;
  for (int block = 0; block * kBlock < channels; ++block, scratch += kScratchBlockFloats) {
    const int used_lanes = std::min(kBlock, channels - block * kBlock);
    const float* first_patch = source.at(block, x, y);
    for (int tile = 0; tile < count; ++tile) {
      const float* patch = first_patch + tile * kStep * kBlock;
      ptrdiff_t row_floats = source_row_floats;
      if (HWY_UNLIKELY(!inner.has(tile))) {
        pad_patch(source, readable, block, x + tile * kStep, y, kSide, padded);
        patch = padded;
        row_floats = kSide * kBlock;
      }
      HWY_UNROLL(1)
      for (int lane = 0; lane < kBlock && lane < used_lanes; lane += kLanes)
        transform_input<kSide>(patch + lane, row_floats, scratch + tile * kBlock + lane);
    }
  }
}

template <Ending kEnding>
HWY_NOINLINE void transform_outputs(const ConvJob& job, const TileRun& run, const float* scratch) {
  constexpr int kScale = kEnding == Ending::kPool ? 2 : 1;
  constexpr int kSide = kTile / kScale;
  const Vector floor = splat(job.relu ? 0 : -std::numeric_limits<double>::infinity());
  const int x = run.x / kScale;
  const int y = run.y / kScale;
  const int count = run.count;
  const InnerTiles inner(job.region, x, y, kSide, kSide);
  const ptrdiff_t output_row_floats = job.output.row_floats();
  HWY_ALIGN float cut[kSide * kSide * kBlock];

  scratch += run.index_in_batch * kBlock;
  for (int block = 0; block < job.layout->output_blocks; ++block, scratch += kScratchBlockFloats) {
    const float* bias = job.bias + block * kBlock;
    float* first_tile = job.output.at(block, x, y);
    for (int tile = 0; tile < count; ++tile) {
      const bool is_whole = tile < inner.end;
      float* pixels = is_whole ? first_tile + tile * kSide * kBlock : cut;
      const ptrdiff_t row_floats = is_whole ? output_row_floats : kSide * kBlock;
      HWY_UNROLL(1)
      for (int lane = 0; lane < kBlock; lane += kLanes)
        transform_output<kEnding>(scratch + tile * kBlock, lane, load(bias + lane), floor, pixels,
                                  row_floats);
      if (HWY_UNLIKELY(!is_whole)) write_cut_tile(job, block, x + tile * kSide, y, kSide, cut);
    }
  }
}

// Splits tiles [first, end) of a grid into runs.
template <class Visit>
HWY_INLINE void for_each_run(const TileGrid& grid, int first, int end, const Visit& visit) {
  for (int tile = first; tile < end;) {
    const int column = tile % grid.columns;
    const int count = std::min(end - tile, grid.columns - column);
    visit(TileRun{grid.area.x0 + column * kTile, grid.area.y0 + tile / grid.columns * kTile, count,
                  tile - first});
    tile += count;
  }
}

// What this batch will write, and what the one after it will read: most often the same worker takes that.
inline void list_coming_rows(const ConvJob& job, int first, int end, RowList& rows) {
  const ConvLayout& layout = *job.layout;
  const auto add = [&](const BlockedView& blocked, int blocks, const Rect& rect) {
    rows.add(blocked, blocks, intersection(rect, blocked.view.window));
  };
  for_each_run(job.grid, first, end, [&](const TileRun& run) {
    add(job.output, layout.output_blocks, scaled_with_halo(run.rect(), job.pool ? 2 : 1, 0));
  });
  for_each_run(job.grid, end, std::min(2 * end - first, job.grid.count), [&](const TileRun& run) {
    add(job.fine, layout.fine_blocks, scaled_with_halo(run.rect(), 1, 1));
    add(job.coarse, layout.input_blocks - layout.fine_blocks, scaled_with_halo(run.rect(), 2, 1));
  });
}

// The sum of the squares of some of a tile's products. Along an axis, the first, second and last positions
// together take in every pixel of a patch.
HWY_INLINE float probe_products(const ConvLayout& layout, const float* tile) {
  constexpr int kIndices[] = {0, 1, kPatch - 1};
  Vector squares = hn::Zero(kFloats);
  for (int column = 0; column < layout.columns(); column += kLanes) {
    const float* products = tile + column / kBlock * kScratchBlockFloats + column % kBlock;
    for (const int x : kIndices) {
      Vector part = hn::Zero(kFloats);
      for (const int y : kIndices) {
        const Vector product = load(products + position_of(y, x) * kSlotFloats);
        part = hn::MulAdd(product, product, part);
      }
      squares = hn::Add(squares, part);
    }
  }
  return hn::ReduceSum(kFloats, squares);
}

// Writes those of a batch's tiles again that met a NaN, an infinity or an outlier.
inline HWY_NOINLINE void mend_tiles(const ConvJob& job, int first, int end, float* scratch) {
  // Mending overwrites the products.
  std::array<float, size_t{kMaxBatchGroups} * kGroup> probes;
  for (int i = 0; i < end - first; ++i) probes[i] = probe_products(*job.layout, scratch + i * kBlock);
  for (int i = 0; i < end - first; ++i) {
    if (probes[i] < kLargeTileSum * kLargeTileSum * static_cast<float>(job.layout->columns())) continue;
    for_each_run(job.grid, first + i, first + i + 1, [&](const TileRun& run) {
      if (!std::isfinite(probes[i]) || has_outlier(job, run.rect()))
        convolve_directly(job, run.rect(), scratch);
    });
  }
}

inline void convolve(const ConvJob& job, int first_group, int end_group, float* scratch) {
  const int first = first_group * kGroup;
  const int end = std::min(end_group * kGroup, job.grid.count);
  for_each_run(job.grid, first, end, [&](const TileRun& run) {
    transform_inputs<kPatch>(job, run, scratch);
    transform_inputs<kCoarsePatch>(job, run, scratch);
  });

  RowList rows;
  list_coming_rows(job, first, end, rows);
  // The launch's last group may be short. Its spare rows multiply stale scratch, and nothing reads them.
  multiply_batch(*job.layout, job.weights, end_group - first_group, scratch, rows);

  for_each_run(job.grid, first, end, [&](const TileRun& run) {
    if (job.pool) return transform_outputs<Ending::kPool>(job, run, scratch);
    if (job.layout->is_narrow) return transform_outputs<Ending::kNarrow>(job, run, scratch);
    transform_outputs<Ending::kPlain>(job, run, scratch);
  });
  if (job.step->has_unbounded_sources) mend_tiles(job, first, end, scratch);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

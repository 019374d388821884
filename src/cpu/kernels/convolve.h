// A convolution of one batch of tiles: transform the inputs, multiply, transform the products back.
#pragma once

#include <algorithm>
#include <limits>

#include "cpu/kernels/multiply.h"
#include "cpu/kernels/transforms.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Tiles side by side in one row of the grid. (x, y) is the first one's corner, before pooling.
struct TileRun {
  int x;
  int y;
  int count;
  int index_in_batch;

  // In a value that is `scale` times smaller.
  [[nodiscard]] Rect rect(int scale, int halo) const {
    return {x / scale - halo, y / scale - halo, (x + count * kTile) / scale + halo,
            (y + kTile) / scale + halo};
  }
};

HWY_INLINE ptrdiff_t offset_in_slot(unsigned tile, int block, int blocks) {
  return (ptrdiff_t{tile / kGroup} * blocks + block) * kGroupFloats + tile % kGroup * kBlock;
}

HWY_INLINE bool covers(const Rect& rect, int x, int y, int side) {
  return x >= rect.x0 && y >= rect.y0 && x + side <= rect.x1 && y + side <= rect.y1;
}

template <int kSide>
HWY_NOINLINE void transform_inputs(const ConvJob& job, const TileRun& run, float* scratch) {
  constexpr bool kIsCoarse = kSide == kCoarsePatch;
  constexpr int kScale = kIsCoarse ? 2 : 1;
  const ConvLayout& layout = *job.layout;
  const FeatureMap source = kIsCoarse ? job.coarse : job.fine;
  const int channels = kIsCoarse ? layout.coarse_channels : layout.fine_channels;
  const int first_block = kIsCoarse ? layout.fine_blocks : 0;
  const ptrdiff_t slot_floats = layout.slot_floats;
  // Every pixel of a patch affects the rounding of the whole tile, so those that no output needs are zero.
  const Rect& area = job.grid.area;
  const Rect readable = intersection(source.view.window, {area.x0 / kScale - 1, area.y0 / kScale - 1,
                                                          area.x1 / kScale + 1, area.y1 / kScale + 1});
  const int y = run.y / kScale - 1;
  HWY_ALIGN float padded[kSide * kSide * kBlock];

  for (int block = 0; block * kBlock < channels; ++block) {
    const int used_lanes = std::min(kBlock, channels - block * kBlock);
    for (int tile = 0; tile < run.count; ++tile) {
      const int x = (run.x + tile * kTile) / kScale - 1;
      const float* patch = padded;
      ptrdiff_t row_floats = kSide * kBlock;
      if (HWY_LIKELY(covers(readable, x, y, kSide))) {
        patch = source.at(block, x, y);
        row_floats = source.row_floats();
      } else {
        for (int i = 0; i < kSide; ++i) {
          for (int j = 0; j < kSide; ++j) {
            float* pixel = padded + (i * kSide + j) * kBlock;
            if (covers(readable, x + j, y + i, 1)) {
              copy_block(source.at(block, x + j, y + i), pixel);
            } else {
              clear_block(pixel);
            }
          }
        }
      }
      float* slots = scratch + slot_floats +
                     offset_in_slot(run.index_in_batch + tile, first_block + block, layout.input_blocks);
      HWY_UNROLL(1)
      for (int lane = 0; lane < kBlock && lane < used_lanes; lane += kLanes)
        transform_input<kSide>(patch + lane, row_floats, slots + lane, slot_floats);
    }
  }
}

// Adds up the partial sums of a narrow layer's pixel.
HWY_INLINE void finish_narrow_pixel(const float* partial_sums, float floor, float* pixel) {
  const hn::FixedTag<float, kQuad> quad;
  hn::Vec<decltype(quad)> a, b, c, d;
  hn::LoadInterleaved4(quad, partial_sums, a, b, c, d);
  const auto outputs = hn::Max(hn::Set(quad, floor), hn::Add(hn::Add(a, b), hn::Add(c, d)));
  store(hn::ZeroExtendResizeBitCast(kFloats, quad, outputs), pixel);
  for (int lane = kLanes; lane < kBlock; lane += kLanes) store(hn::Zero(kFloats), pixel + lane);
}

template <bool kPool>
HWY_NOINLINE void transform_outputs(const ConvJob& job, const TileRun& run, const float* scratch) {
  constexpr int kScale = kPool ? 2 : 1;
  constexpr int kSide = kTile / kScale;
  constexpr float kNoFloor = -std::numeric_limits<float>::infinity();
  const ConvLayout& layout = *job.layout;
  const FeatureMap output = job.output;
  const Rect region = job.region;
  const ptrdiff_t slot_floats = layout.slot_floats;
  const bool is_narrow = layout.is_narrow;
  const float floor = job.relu ? 0 : kNoFloor;
  const Vector early_floor = hn::Set(kFloats, is_narrow ? kNoFloor : floor);
  const int y = run.y / kScale;
  HWY_ALIGN float staged[kSide * kSide * kBlock];

  for (int block = 0; block < layout.output_blocks; ++block) {
    for (int tile = 0; tile < run.count; ++tile) {
      const int x = run.x / kScale + tile * kSide;
      const bool is_direct = !is_narrow && covers(region, x, y, kSide);
      float* pixels = is_direct ? output.at(block, x, y) : staged;
      const ptrdiff_t row_floats = is_direct ? output.row_floats() : kSide * kBlock;
      const float* slots = scratch + offset_in_slot(run.index_in_batch + tile, block, layout.output_blocks);
      HWY_UNROLL(1)
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        const Vector bias = load(job.bias + block * kBlock + lane);
        transform_output<kPool>(slots + lane, slot_floats, bias, early_floor, pixels + lane, row_floats);
      }
      if (is_direct) continue;
      for (int i = 0; i < std::min(kSide, region.y1 - y); ++i) {
        for (int j = 0; j < std::min(kSide, region.x1 - x); ++j) {
          const float* pixel = staged + (i * kSide + j) * kBlock;
          if (is_narrow) {
            finish_narrow_pixel(pixel, floor, output.at(block, x + j, y + i));
          } else {
            copy_block(pixel, output.at(block, x + j, y + i));
          }
        }
      }
    }
  }
}

// The run that starts at `tile`, in a batch of tiles [first, end).
HWY_INLINE TileRun run_at(const TileGrid& grid, int tile, int first, int end) {
  const int column = tile % grid.columns;
  return {.x = grid.area.x0 + column * kTile,
          .y = grid.area.y0 + tile / grid.columns * kTile,
          .count = std::min(end - tile, grid.columns - column),
          .index_in_batch = tile - first};
}

inline void convolve(const ConvJob& job, int first_group, int end_group, float* scratch) {
  const int first = first_group * kGroup;
  const int end = std::min(end_group * kGroup, job.grid.count);
  for (int tile = first; tile < end;) {
    const TileRun run = run_at(job.grid, tile, first, end);
    transform_inputs<kPatch>(job, run, scratch);
    transform_inputs<kCoarsePatch>(job, run, scratch);
    tile += run.count;
  }
  Prefetcher prefetcher;
  const ConvLayout& layout = *job.layout;
  const int next_end = std::min(2 * end - first, job.grid.count);
  for (int tile = first; tile < end;) {
    const TileRun run = run_at(job.grid, tile, first, end);
    const Rect rect = run.rect(job.pool ? 2 : 1, 0);
    prefetcher.add(job.output, layout.output_blocks, intersection(rect, job.region));
    tile += run.count;
  }
  for (int tile = end; tile < next_end;) {
    const TileRun run = run_at(job.grid, tile, end, next_end);
    prefetcher.add(job.fine, layout.fine_blocks, intersection(run.rect(1, 1), job.fine.view.window));
    prefetcher.add(job.coarse, layout.input_blocks - layout.fine_blocks,
                   intersection(run.rect(2, 1), job.coarse.view.window));
    tile += run.count;
  }
  // The launch's last group may be short. Its spare rows multiply stale scratch, and nothing reads them.
  multiply_batch(*job.layout, job.weights, end_group - first_group, scratch, prefetcher);
  for (int tile = first; tile < end;) {
    const TileRun run = run_at(job.grid, tile, first, end);
    (job.pool ? transform_outputs<true> : transform_outputs<false>)(job, run, scratch);
    tile += run.count;
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

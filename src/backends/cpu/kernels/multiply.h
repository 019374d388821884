// The matrix products of a batch of transformed tiles.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Multiplies a group of tiles by one panel of weights, kVectors wide, summing in registers.
template <int kVectors, bool kNarrow>
class GroupProduct {
 public:
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kStep = kNarrow ? kQuad : 1;
  static constexpr int kBlockRows = kBlock / kStep;
  // Short rows gain from less counting. With longer ones the compiler runs out of registers, and spills.
  static constexpr int kUnrolledRows = 4;
  static constexpr bool kUnrolls = kVectors <= 2;

  // Meanwhile fetches weights from `ahead` on, moving `ahead_step` floats with each row.
  HWY_INLINE GroupProduct(const float* weights, const float* ahead, ptrdiff_t ahead_step)
      : weights_(weights), ahead_(ahead), ahead_step_(ahead_step) {
    HWY_UNROLL(6)
    for (auto& row : sums_) {
      HWY_UNROLL(4)
      for (Vector& sum : row) sum = hn::Zero(kFloats);
    }
  }

  // Adds `depth` rows of one source.
  HWY_INLINE void add(const float* inputs, int depth, Prefetcher& prefetcher) {
    for (; depth > 0; depth -= kBlockRows, inputs += kScratchBlockFloats) {
      prefetcher.step();
      // The next position's inputs.
      HWY_UNROLL(6)
      for (int tile = 0; tile < kGroup; ++tile) prefetch_to_l1(inputs + kSlotFloats + tile * kBlock);
      if (kUnrolls && depth >= kBlockRows) {
        HWY_UNROLL(1)
        for (const float* row = inputs; row != inputs + kBlock; row += kUnrolledRows * kStep) {
          HWY_UNROLL(4)
          for (int i = 0; i < kUnrolledRows; ++i)
            add_row(row + i * kStep, i * kWidth % (kUnrolledRows * kBlock) == 0);
        }
      } else {
        const float* end = inputs + std::min(depth, kBlockRows) * kStep;
        HWY_UNROLL(1)
        for (const float* row = inputs; row != end; row += kStep) add_row(row, true);
      }
    }
  }

  HWY_INLINE void write(float* products) const {
    HWY_UNROLL(4)
    for (int lane = 0; lane < kWidth; lane += kLanes) {
      float* block = products + lane / kBlock * kScratchBlockFloats + lane % kBlock;
      HWY_UNROLL(6)
      for (int tile = 0; tile < kGroup; ++tile) store(sums_[tile][lane / kLanes], block + tile * kBlock);
    }
  }

 private:
  HWY_INLINE void add_row(const float* inputs, bool fetches) {
    Vector row[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) row[v] = load(weights_ + v * kLanes);
    weights_ += kWidth;
    if (fetches) prefetch_to_l1(ahead_);
    ahead_ += ahead_step_;
    HWY_UNROLL(6)
    for (int tile = 0; tile < kGroup; ++tile) {
      const float* input = inputs + tile * kBlock;
      const Vector value = kNarrow ? hn::LoadDup128(kFloats, input) : hn::Set(kFloats, *input);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums_[tile][v] = hn::MulAdd(value, row[v], sums_[tile][v]);
    }
  }

  Vector sums_[kGroup][kVectors];
  const float* weights_;
  const float* ahead_;
  ptrdiff_t ahead_step_;
};

// Where one panel of one position is.
struct Panel {
  const float* weights;
  int fine_depth;
  int coarse_depth;
  float* slot;
  ptrdiff_t coarse_offset;  // From the fine inputs.
  unsigned column;
};

// Moves `panel` on to the next one.
template <int kVectors, bool kNarrow>
HWY_INLINE void multiply_panel(Panel& panel, int groups, Prefetcher& prefetcher) {
  using Product = GroupProduct<kVectors, kNarrow>;
  const int depth = panel.fine_depth + panel.coarse_depth;
  const float* next_weights = panel.weights + depth * Product::kWidth;
  float* products = panel.slot + panel.column / kBlock * kScratchBlockFloats + panel.column % kBlock;
  // Each group fetches its share of the next panel.
  const int share = ceil_div(Product::kWidth, groups);
  for (int group = 0; group < groups; ++group) {
    Product product(panel.weights, next_weights + group * depth * share, share);
    const float* inputs = panel.slot + kSlotFloats + group * kGroup * kBlock;
    product.add(inputs, panel.fine_depth, prefetcher);
    product.add(inputs + panel.coarse_offset, panel.coarse_depth, prefetcher);
    product.write(products + group * kGroup * kBlock);
  }
  panel.weights = next_weights;
  panel.column += Product::kWidth;
}

// kVectors is the width of the layer's widest panels; any others come first, and are one vector less.
template <int kVectors, bool kNarrow>
HWY_NOINLINE void multiply_positions(const ConvLayout& layout, const float* weights, int groups,
                                     float* scratch, const RowList& rows) {
  const int blocks =
      kPositions * layout.fine_blocks + kCoarsePositions * (layout.input_blocks - layout.fine_blocks);
  Prefetcher prefetcher(rows, groups * layout.panels * blocks);
  const int panels = layout.panels;
  const int slim_panels = panels * kVectors - layout.columns() / kLanes;
  Panel panel{.weights = weights, .fine_depth = layout.fine_depth, .slot = scratch};
  for (int position = 0; position < kPositions; ++position, panel.slot += kSlotFloats) {
    panel.coarse_depth = has_coarse_product(position) ? layout.coarse_depth : 0;
    panel.coarse_offset = ptrdiff_t{layout.fine_blocks} * kScratchBlockFloats +
                          (coarse_input_of(position) - position) * kSlotFloats;
    panel.column = 0;
    if constexpr (kVectors > 2 && kLanes == kBlock)
      for (int i = 0; i < slim_panels; ++i) multiply_panel<kVectors - 1, kNarrow>(panel, groups, prefetcher);
    for (int i = slim_panels; i < panels; ++i) multiply_panel<kVectors, kNarrow>(panel, groups, prefetcher);
  }
}

// Replaces a batch's transformed inputs by their products, and meanwhile fetches `rows`.
template <int kVectors = kPanelVectors>
HWY_INLINE void multiply_batch(const ConvLayout& layout, const float* weights, int groups, float* scratch,
                               const RowList& rows) {
  if constexpr (kVectors * kLanes > kBlock) {
    if (layout.panel_vectors(layout.panels - 1) < kVectors)
      return multiply_batch<kVectors - 1>(layout, weights, groups, scratch, rows);
  } else {
    if (layout.is_narrow) return multiply_positions<kVectors, true>(layout, weights, groups, scratch, rows);
  }
  multiply_positions<kVectors, false>(layout, weights, groups, scratch, rows);
}

inline double exercise(int rounds) {
  constexpr int kSums = kGroup * kPanelVectors;
  // Volatile, so that the compiler can neither work the loop out nor drop it.
  volatile float seed = 0.5F;
  const Vector factor = splat(seed);
  Vector sums[kSums];
  HWY_UNROLL(24)
  for (Vector& sum : sums) sum = splat(seed);
  for (int round = 0; round < rounds; ++round) {
    HWY_UNROLL(24)
    for (Vector& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  HWY_UNROLL(24)
  for (const Vector& sum : sums) seed = hn::GetLane(sum);
  return 2.0 * kSums * kLanes * rounds;
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

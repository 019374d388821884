// The matrix products of a batch of transformed tiles.
#pragma once

#include <algorithm>

#include "cpu/kernels/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// See kGroup: AVX-512 and NEON have 32 registers, the others 16.
constexpr int kMaxPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// One panel of one position's weights, times every group of a batch.
struct PanelProduct {
  const float* inputs;
  const float* weights;
  float* products;
  int fine_depth;
  int coarse_depth;
  int groups;
  Prefetcher& prefetcher;
};

template <int kVectors, bool kNarrow>
HWY_INLINE void multiply_panel(const ConvLayout& layout, const PanelProduct& panel) {
  constexpr int kWidth = kVectors * kLanes;
  constexpr int kStep = kNarrow ? kQuad : 1;
  const float* ahead = panel.weights + (panel.fine_depth + panel.coarse_depth) * kWidth;
  const int ahead_step = kWidth / panel.groups;
  for (int group = 0; group < panel.groups; ++group) {
    Vector sums[kGroup][kVectors];
    HWY_UNROLL(6)
    for (auto& row : sums) {
      HWY_UNROLL(4)
      for (Vector& sum : row) sum = hn::Zero(kFloats);
    }
    const float* block = panel.inputs + group * layout.input_blocks * kGroupFloats;
    const float* weights = panel.weights;
    int left = panel.fine_depth;
    int later = panel.coarse_depth;
    while (left + later > 0) {
      if (left == 0) std::swap(left, later);
      const int rows = std::min(left, kBlock / kStep);
      left -= rows;
      panel.prefetcher.step();
      HWY_UNROLL(1)
      for (const float *input = block, *end = block + rows * kStep; input != end; input += kStep) {
        Vector row[kVectors];
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) row[v] = load(weights + v * kLanes);
        weights += kWidth;
        hwy::Prefetch(ahead);
        ahead += ahead_step;
        HWY_UNROLL(6)
        for (int tile = 0; tile < kGroup; ++tile) {
          const float* address = input + tile * kBlock;
          const Vector value = kNarrow ? hn::LoadDup128(kFloats, address) : hn::Set(kFloats, *address);
          HWY_UNROLL(4)
          for (int v = 0; v < kVectors; ++v) sums[tile][v] = hn::MulAdd(value, row[v], sums[tile][v]);
        }
      }
      block += kGroupFloats;
    }
    float* products = panel.products + group * layout.output_blocks * kGroupFloats;
    HWY_UNROLL(6)
    for (int tile = 0; tile < kGroup; ++tile) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        store(sums[tile][v],
              products + v * kLanes / kBlock * kGroupFloats + tile * kBlock + v * kLanes % kBlock);
    }
  }
}

template <int kVectors = kMaxPanelVectors>
HWY_INLINE void multiply_any_panel(const ConvLayout& layout, const PanelProduct& panel, int vectors) {
  if constexpr (kVectors * kLanes > kBlock) {
    if (vectors < kVectors) return multiply_any_panel<kVectors - 1>(layout, panel, vectors);
  } else {
    if (layout.is_narrow) return multiply_panel<kVectors, true>(layout, panel);
  }
  multiply_panel<kVectors, false>(layout, panel);
}

inline HWY_NOINLINE void multiply_batch(const ConvLayout& layout, const float* weights, int groups,
                                        float* scratch, Prefetcher& prefetcher) {
  const int coarse_blocks = layout.input_blocks - layout.fine_blocks;
  prefetcher.spread_over(groups * layout.panels * (kPositions * layout.fine_blocks + 25 * coarse_blocks));
  for (int position = 0; position < kPositions; ++position) {
    float* slot = scratch + position * layout.slot_floats;
    const int depth = layout.depth(position);
    for (int panel = 0, column = 0; panel < layout.panels; ++panel) {
      const int vectors = layout.panel_vectors(panel);
      multiply_any_panel(layout,
                         {.inputs = slot + layout.slot_floats,
                          .weights = weights,
                          .products = slot + column / kBlock * kGroupFloats + column % kBlock,
                          .fine_depth = layout.fine_depth,
                          .coarse_depth = depth - layout.fine_depth,
                          .groups = groups,
                          .prefetcher = prefetcher},
                         vectors);
      weights += depth * vectors * kLanes;
      column += vectors * kLanes;
    }
  }
}

inline double exercise(int rounds) {
  constexpr int kSums = kGroup * kMaxPanelVectors;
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

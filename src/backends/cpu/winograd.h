// How a 3x3 convolution is laid out for Winograd's F(6x6, 3x3): Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". docs/cpu.md has the overview.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "backends/cpu/blocked_view.h"
#include "compiler/plan.h"

namespace mf::cpu {

// A tile of 6x6 outputs reads a patch of 8x8 inputs, and takes one matrix product at each of 64 positions.
constexpr int kTile = 6;
constexpr int kPatch = 8;
constexpr int kPositions = kPatch * kPatch;

// Along each axis, a position's index stands for a point: 0, then each of these and its negative, then
// infinity. Larger or smaller ones would lose more to rounding.
constexpr std::array<double, 3> kPoints{1, 2, 0.5};

constexpr int position_of(int row, int column) { return column * kPatch + row; }

// A transformed line of upsampled data is zero at -1. At the other two pairs of points it is the same but
// for a constant factor, which the weights carry. So a coarse source needs 49 products, of 25 inputs.
constexpr int kMinusOne = 2;
constexpr int kCoarsePositions = (kPatch - 1) * (kPatch - 1);

constexpr bool has_coarse_product(int position) {
  return position / kPatch != kMinusOne && position % kPatch != kMinusOne;
}

// Positions that share a coarse input find it at the last of them, whose slot outlives the others'.
constexpr int coarse_input_of(int position) {
  const auto last_of_pair = [](int index) { return index == 3 || index == 5 ? index + 1 : index; };
  return position_of(last_of_pair(position % kPatch), last_of_pair(position / kPatch));
}

// Tiles are multiplied a group at a time. Six rows of sums, one of weights and one input just fit the
// registers: 6 x 2 + 2 + 1 of 16, and 6 x 4 + 4 + 1 of 32.
constexpr int kGroup = 6;
// A batch of groups is transformed, multiplied and transformed back before the next one starts.
constexpr int kMaxBatchGroups = 8;

// Scratch is [block][slot][tile][channel]. A position's inputs are in slot position + 1, and its products
// go to the slot before: that one has just been read, so it is free and still in the cache. Both pitches
// are an odd number of cache lines, which spreads a tile over the cache's sets.
constexpr int kSlotFloats = (kMaxBatchGroups * kGroup + 1) * kBlock;
constexpr int kScratchBlockFloats = (kPositions + 1) * kSlotFloats;

// A narrow layer has at most this many outputs, which would leave most of a block empty. It multiplies
// this many input channels at once instead, and its block holds that many partial sums of each output.
constexpr int kQuad = 4;

// The matrix kernel of one SIMD target.
struct PanelShape {
  int lanes = 0;
  int max_vectors = 0;
};

// Transformed weights are [position][panel][depth][the panel's columns], with the fine source's rows first.
struct ConvLayout {
  ConvLayout(const ConvStep& step, PanelShape shape);

  int fine_channels;
  int coarse_channels;
  bool is_narrow;
  int fine_blocks;
  int input_blocks;
  int output_blocks;
  // Rows of a weight matrix that belong to each source.
  int fine_depth;
  int coarse_depth;
  int lanes;
  int panels;

  [[nodiscard]] int columns() const { return output_blocks * kBlock; }
  [[nodiscard]] int panel_vectors(int panel) const { return (columns() / lanes + panel) / panels; }
  [[nodiscard]] int depth(int position) const {
    return fine_depth + (has_coarse_product(position) ? coarse_depth : 0);
  }
  // The weights, and after them the bias, padded to whole blocks.
  [[nodiscard]] size_t bias_offset() const {
    return static_cast<size_t>(kPositions * fine_depth + kCoarsePositions * coarse_depth) * columns();
  }
  [[nodiscard]] size_t packed_floats() const { return bias_offset() + columns(); }
  [[nodiscard]] size_t scratch_floats() const {
    return size_t{kScratchBlockFloats} * std::max(input_blocks, output_blocks);
  }
  [[nodiscard]] int batch_groups() const;
  [[nodiscard]] double flops_per_tile() const;
};

// Each fills its part of `packed`, which has layout.packed_floats(). A row counts among the fine source's
// and then the coarse source's.
void pack_weight_row(const ConvStep& step, const ConvLayout& layout, int row, float* packed);
void pack_bias(const ConvStep& step, const ConvLayout& layout, float* packed);

}  // namespace mf::cpu

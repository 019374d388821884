// How a 3x3 convolution is laid out for Winograd's F(4x4, 3x3): Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". docs/cpu.md has the overview.
#pragma once

#include <cstddef>

#include "cpu/feature_map.h"
#include "plan/plan.h"

namespace mf::cpu {

// A tile of 4x4 outputs reads a patch of 6x6 inputs, and takes one matrix product at each of 36 positions.
constexpr int kTile = 4;
constexpr int kPatch = 6;
constexpr int kPositions = kPatch * kPatch;

// Along each axis the positions stand for the points 0, 1, -1, kPoint, -kPoint and infinity. Upsampled
// data is zero at -1, provided that the points come in these pairs.
constexpr float kPoint = 2;
constexpr int kMinusOne = 2;

constexpr int position_of(int row, int column) { return column * kPatch + row; }

constexpr bool has_coarse_product(int position) {
  return position / kPatch != kMinusOne && position % kPatch != kMinusOne;
}

// Tiles are multiplied a group at a time. Six rows of sums, one of weights and one input just fit the
// registers: 6 x 2 + 2 + 1 of 16, and 6 x 4 + 4 + 1 of 32.
constexpr int kGroup = 6;
constexpr int kGroupFloats = kGroup * kBlock;

// A narrow layer has at most this many outputs, which would leave most of a block empty. It multiplies
// this many input channels at once instead, and its block holds that many partial sums of each output.
constexpr int kQuad = 4;

// The matrix kernel of one SIMD target.
struct PanelShape {
  int lanes = 0;
  int max_vectors = 0;
};

// Transformed weights are [position][panel][depth][the panel's columns], with the fine source's rows first.
// Scratch is [slot][group][block][tile][channel]. A position's inputs are in slot position + 1, and its
// products go to the slot before: that one has just been read, so it is free and still in the cache.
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
  int batch_groups;
  ptrdiff_t slot_floats;

  [[nodiscard]] int columns() const { return output_blocks * kBlock; }
  [[nodiscard]] int panel_vectors(int panel) const { return (columns() / lanes + panel) / panels; }
  [[nodiscard]] int depth(int position) const {
    return fine_depth + (has_coarse_product(position) ? coarse_depth : 0);
  }
  // The rows of all positions before this one.
  [[nodiscard]] size_t rows_before(int position) const;
  // The weights, and after them the bias, padded to whole blocks.
  [[nodiscard]] size_t bias_offset() const { return rows_before(kPositions) * columns(); }
  [[nodiscard]] size_t packed_floats() const { return bias_offset() + columns(); }
  [[nodiscard]] size_t scratch_floats() const { return (kPositions + 1) * slot_floats; }
  [[nodiscard]] double flops_per_tile() const;
};

// Each fills its part of `packed`, which has layout.packed_floats(). A row counts among the fine source's
// and then the coarse source's.
void pack_weight_row(const ConvStep& step, const ConvLayout& layout, int row, float* packed);
void pack_bias(const ConvStep& step, const ConvLayout& layout, float* packed);

}  // namespace mf::cpu

#include "backends/cpu/winograd.h"

#include "base/arithmetic.h"

namespace mf::cpu {
namespace {

using Taps = std::array<double, 3>;
using FilterTransform = std::array<Taps, kPatch>;

// Row i evaluates a filter at point i, over the product of that point's distances from the others.
constexpr FilterTransform filter_transform(bool is_coarse) {
  FilterTransform rows{};
  rows.front() = {1, 0, 0};
  rows.back() = {0, 0, 1};
  for (int index = 1; index < kPatch - 1; ++index) {
    const double size = kPoints[(index - 1) / 2];
    const double point = index % 2 == 1 ? size : -size;
    double factor = (is_coarse ? 1 + point : 1) / (2 * size * size);
    for (const double other : kPoints)
      if (other != size) factor /= size * size - other * other;
    rows[index] = {factor, factor * point, factor * point * point};
  }
  return rows;
}

// One row of one block's columns. The columns are innermost so that the compiler can vectorise.
using BlockFilters = std::array<std::array<double, kBlock>, 9>;
using BlockWeights = std::array<std::array<float, kBlock>, kPositions>;

BlockFilters gather_filters(const ConvStep& step, const ConvLayout& layout, int row, int block) {
  const bool is_coarse = row >= layout.fine_depth;
  const int source_row = is_coarse ? row - layout.fine_depth : row;
  BlockFilters filters{};
  for (int column = 0; column < kBlock; ++column) {
    const int output = layout.is_narrow ? column / kQuad : block * kBlock + column;
    const int channel = layout.is_narrow ? source_row * kQuad + column % kQuad : source_row;
    if (output >= step.output_channels) break;
    if (channel >= (is_coarse ? step.coarse_channels : step.fine_channels)) continue;
    const size_t input = is_coarse ? channel : step.coarse_channels + channel;
    const size_t filter = static_cast<size_t>(output) * (step.coarse_channels + step.fine_channels) + input;
    for (int tap = 0; tap < 9; ++tap) filters[tap][column] = step.weights[filter * 9 + tap];
  }
  return filters;
}

BlockWeights transform_filters(const BlockFilters& filters, const FilterTransform& g) {
  BlockWeights weights;
  for (int i = 0; i < kPatch; ++i) {
    std::array<std::array<double, kBlock>, 3> half;
    for (int x = 0; x < 3; ++x)
      for (int c = 0; c < kBlock; ++c)
        half[x][c] = g[i][0] * filters[x][c] + g[i][1] * filters[3 + x][c] + g[i][2] * filters[6 + x][c];
    for (int j = 0; j < kPatch; ++j)
      for (int c = 0; c < kBlock; ++c)
        weights[position_of(i, j)][c] =
            static_cast<float>(g[j][0] * half[0][c] + g[j][1] * half[1][c] + g[j][2] * half[2][c]);
  }
  return weights;
}

}  // namespace

ConvLayout::ConvLayout(const ConvStep& step, PanelShape shape)
    : fine_channels(step.fine_channels),
      coarse_channels(step.coarse_channels),
      is_narrow(step.output_channels <= kQuad && !step.pool),
      fine_blocks(ceil_div(fine_channels, kBlock)),
      input_blocks(fine_blocks + ceil_div(coarse_channels, kBlock)),
      output_blocks(ceil_div(step.output_channels, kBlock)),
      fine_depth(ceil_div(fine_channels, is_narrow ? kQuad : 1)),
      coarse_depth(ceil_div(coarse_channels, is_narrow ? kQuad : 1)),
      lanes(shape.lanes),
      panels(ceil_div(columns() / lanes, shape.max_vectors)) {}

// Each batch reads all the weights. While those stay in L2, a small batch leaves them the room. Otherwise
// the largest halves what they draw from L3, to 5 bytes a cycle with AVX-512.
int ConvLayout::batch_groups() const {
  constexpr size_t kCachedWeightBytes = size_t{3} << 19;
  return packed_floats() * sizeof(float) <= kCachedWeightBytes ? kMaxBatchGroups / 2 : kMaxBatchGroups;
}

double ConvLayout::flops_per_tile() const { return 2.0 * static_cast<double>(bias_offset()); }

void pack_weight_row(const ConvStep& step, const ConvLayout& layout, int row, float* packed) {
  const FilterTransform transform = filter_transform(row >= layout.fine_depth);
  BlockWeights weights{};
  int column = 0;
  for (int panel = 0; panel < layout.panels; ++panel) {
    const int panel_start = column;
    const int width = layout.panel_vectors(panel) * layout.lanes;
    const int run = std::min(width, kBlock);
    for (; column < panel_start + width; column += run) {
      if (column % kBlock == 0)
        weights = transform_filters(gather_filters(step, layout, row, column / kBlock), transform);
      float* matrix = packed;
      for (int position = 0; position < kPositions; ++position) {
        const ptrdiff_t depth = layout.depth(position);
        if (row < depth) {
          float* destination = matrix + depth * panel_start + row * width + (column - panel_start);
          std::copy_n(&weights[position][column % kBlock], run, destination);
        }
        matrix += depth * layout.columns();
      }
    }
  }
}

void pack_bias(const ConvStep& step, const ConvLayout& layout, float* packed) {
  float* bias = packed + layout.bias_offset();
  std::fill_n(bias, layout.columns(), 0.0F);
  for (int output = 0; output < step.output_channels; ++output)
    bias[layout.is_narrow ? output * kQuad : output] = step.bias[output];
}

}  // namespace mf::cpu

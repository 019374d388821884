// The host's side of kernels/winograd_conv.slang.
#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/conv_weights.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

constexpr Extent kWinogradPixels{32, 2 * kWinogradRows};
constexpr int kWinogradChannels = 32;

// What each point of a tile takes of a column's three taps: the matrix G of F(4, 3) at 0, 1, -1, 2, -2 and
// infinity.
using Point = std::array<double, 3>;
constexpr std::array<Point, 6> kFinePoints{{{1. / 4, 0, 0},
                                            {-1. / 6, -1. / 6, -1. / 6},
                                            {-1. / 6, 1. / 6, -1. / 6},
                                            {1. / 24, 1. / 12, 1. / 6},
                                            {1. / 24, -1. / 12, 1. / 6},
                                            {0, 0, 1}}};
// Upsampled rows come in equal pairs, which makes the input at -1 zero. The others' common factors of 2, 3
// and -1 are moved here.
constexpr std::array<Point, 6> kCoarsePoints{{{1. / 4, 0, 0},
                                              {-1. / 3, -1. / 3, -1. / 3},
                                              {0, 0, 0},
                                              {1. / 8, 1. / 4, 1. / 2},
                                              {-1. / 24, 1. / 12, -1. / 6},
                                              {0, 0, 1}}};

// The layer's columns of taps that each of the kernel's taps sums.
using Columns = std::array<int, 2>;
constexpr std::array<Columns, 3> kFineColumns{{{0, 1}, {1, 2}, {2, 3}}};
constexpr std::array<Columns, 3> kCoarseColumns{{{0, 3}, {2, 3}, {1, 2}}};

void append_block(std::vector<float>& values, const ConvWeights& weights, ConvWeights::Tap tap,
                  std::span<const Point> points, std::span<const Columns> columns, int first_output) {
  std::vector<Point> taps;
  for (const Columns& summed : columns) {
    tap.columns = summed;
    for (int i = 0; i < kQuad * kWinogradChannels; ++i) {
      Point& rows = taps.emplace_back();
      for (int row = 0; row < 3; ++row) {
        tap.rows = {row, row + 1};
        rows.at(row) = weights.weight(tap, first_output + i % kWinogradChannels, i / kWinogradChannels);
      }
    }
  }
  // A thread has three points, and the two sides' lie together.
  for (size_t own = 0; own < 3; ++own) {
    for (size_t i = 0; i < 2 * taps.size(); ++i) {
      const Point& point = points[i / kWinogradChannels % 2 * 3 + own];
      const Point& rows = taps[i / kWinogradChannels / 2 * kWinogradChannels + i % kWinogradChannels];
      values.push_back(static_cast<float>(point[0] * rows[0] + point[1] * rows[1] + point[2] * rows[2]));
    }
  }
}

std::vector<float> transform_weights(const ConvWeights& weights, const ConvStep& conv) {
  std::vector<float> values;
  for (int first = 0; first < conv.output_channels; first += kWinogradChannels) {
    for (int i = 0; i < kWinogradChannels; ++i) values.push_back(weights.bias(first + i));
    for (const ConvWeights::Tap& tap : weights.taps(0)) {
      if (tap.rows[0] != 0 || tap.columns[0] != 0) continue;  // One tap stands for each block.
      if (tap.first_channel < conv.coarse_channels)
        append_block(values, weights, tap, kCoarsePoints, kCoarseColumns, first);
      else
        append_block(values, weights, tap, kFinePoints, kFineColumns, first);
    }
  }
  // For the direct sums that replace a tile with a value that is not finite.
  for (int quad = 0; conv.has_unbounded_sources && quad < weights.output_blocks(); ++quad) {
    for (int phase = 0; phase < weights.phase_count(); ++phase) {
      for (const ConvWeights::Tap& tap : weights.taps(phase)) weights.append_quad(values, tap, quad);
    }
  }
  return values;
}

}  // namespace

StepKernel winograd_conv(const ConvStep& conv, ElementType precision) {
  const ConvWeights weights(conv, kQuad);
  StepKernel result;
  result.kernel.code = "winograd_conv" + suffix_of(precision);
  weights.describe(result);
  result.kernel.constants[kFineBlocks] = std::min(conv.fine_channels, 1);
  result.label = result.kernel.code;
  result.grid = {.tile = kWinogradPixels,
                 .overhang = {weights.output_step() - 1, 0},
                 .depth = ceil_div(conv.output_channels, kWinogradChannels),
                 .depth_is_first = true,
                 .has_border_row = true};
  result.reach = {kWinogradPixels.width + 2, 1};
  const uint64_t coarse_taps = kCoarsePoints.size() * kCoarseColumns.size() * result.channel_counts[0];
  const uint64_t fine_taps = kFinePoints.size() * kFineColumns.size() * result.channel_counts[1];
  const uint64_t channels = static_cast<uint64_t>(result.grid.depth) * kWinogradChannels;
  const uint64_t operations = coarse_taps * 5 / 6 + 2 * fine_taps;
  result.flops_a_tile =
      static_cast<double>(operations * kQuad * channels * kWinogradPixels.area()) / kWinogradRows;
  uint64_t floats = channels * (1 + (coarse_taps + fine_taps) * kQuad);
  if (conv.has_unbounded_sources) floats += weights.output_blocks() * weights.tap_count() * kQuad * kQuad;
  result.weights = weights.packed_later({}, floats * sizeof(float), [weights, &conv] {
    std::vector<std::byte> bytes;
    append_values(bytes, transform_weights(weights, conv), ElementType::kFloat32);
    return bytes;
  });
  return result;
}

}  // namespace mf::gpu

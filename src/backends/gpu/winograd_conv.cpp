// The host's side of kernels/winograd_conv.slang.
#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/conv_weights.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

constexpr Extent kWinogradThreads{32, 4};
constexpr int kTilesPerThread = 2;
constexpr int kQuadsPerThread = 2;
constexpr int kPointFloats = kQuadsPerThread * kQuad * kQuad;
// Of the kernel's Column, to which biases and coarse columns are padded.
constexpr size_t kColumnFloats = size_t{6} * kPointFloats;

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
constexpr std::array<Point, 5> kCoarsePoints{{{1. / 4, 0, 0},
                                              {-1. / 3, -1. / 3, -1. / 3},
                                              {1. / 8, 1. / 4, 1. / 2},
                                              {-1. / 24, 1. / 12, -1. / 6},
                                              {0, 0, 1}}};

void append_column(std::vector<float>& values, const ConvWeights& weights, ConvWeights::Tap column,
                   std::span<const Point> points, int first_output) {
  std::array<Point, kPointFloats> taps{};
  for (int row = 0; row < 3; ++row) {
    column.rows = {row, row + 1};
    for (int i = 0; i < kPointFloats; ++i)
      taps[i][row] =
          weights.weight(column, first_output + i / (kQuad * kQuad) * kQuad + i % kQuad, i / kQuad % kQuad);
  }
  for (const Point& point : points) {
    for (const Point& tap : taps)
      values.push_back(static_cast<float>(point[0] * tap[0] + point[1] * tap[1] + point[2] * tap[2]));
  }
  values.resize(round_up(values.size(), kColumnFloats));
}

std::vector<float> transform_weights(const ConvWeights& weights, int coarse_channels) {
  std::vector<float> values;
  for (int first = 0; first < weights.output_blocks() * kQuad; first += kQuadsPerThread * kQuad) {
    for (int parity = 0; parity < weights.output_step(); ++parity) {
      for (int i = 0; i < kQuadsPerThread * kQuad; ++i) values.push_back(weights.bias(first + i));
      values.resize(round_up(values.size(), kColumnFloats));
      for (const ConvWeights::Tap& tap : weights.taps(parity)) {
        if (tap.rows[0] != 0) continue;  // One tap stands for each column.
        append_column(
            values, weights, tap,
            tap.first_channel < coarse_channels ? std::span<const Point>(kCoarsePoints) : kFinePoints, first);
      }
    }
  }
  return values;
}

}  // namespace

StepKernel winograd_conv(const ConvStep& conv, ElementType precision) {
  const ConvWeights weights(conv, kQuad);
  const int step = weights.output_step();
  const Extent patch =
      conv.pool ? Extent{kTilesPerThread, kWinogradRows} : Extent{step, kTilesPerThread * kWinogradRows};

  StepKernel result;
  result.kernel.code = "winograd_conv" + suffix_of(precision);
  weights.describe(result);
  result.label = result.kernel.code;
  result.grid = {.tile = {kWinogradThreads.width * patch.width, kWinogradThreads.height * patch.height},
                 .depth = ceil_div(weights.output_blocks(), kQuadsPerThread) * step,
                 .depth_is_first = true,
                 .has_border_row = true};
  result.reach = {patch.width + 2, 1};
  const uint64_t points =
      2 * kCoarsePoints.size() * result.channel_counts[0] + 3 * kFinePoints.size() * result.channel_counts[1];
  const uint64_t floats =
      kColumnFloats * (1 + 2 * result.channel_counts[0] + 3 * result.channel_counts[1]) * result.grid.depth;
  result.flops_a_tile = 2.0 * static_cast<double>(points * kPointFloats * result.grid.depth *
                                                  kWinogradThreads.area() * kTilesPerThread);
  result.weights =
      weights.packed_later(floats * sizeof(float), [coarse = conv.coarse_channels](const ConvWeights& same) {
        std::vector<std::byte> bytes;
        append_values(bytes, transform_weights(same, coarse), ElementType::kFloat32);
        return bytes;
      });
  return result;
}

}  // namespace mf::gpu

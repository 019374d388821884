// The host's side of kernels/standard_conv.slang.
#include <algorithm>

#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/conv_weights.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

// In matrices.
struct StandardTile {
  int rows = 0;
  int tiles = 0;
};

StandardTile choose_standard_tile(const ConvStep& conv, int channels, const StandardShape& shape) {
  constexpr int kMostTiles = 4;
  constexpr int kMostChannels = 48;  // Whose weights fit in shared memory.
  const bool is_narrow = shape.has_few_registers();
  const int most_sums = (is_narrow ? 32 : 96) * (shape.kind == StandardShape::Kind::kHalfSums ? 2 : 1);
  // The deepest layers have too few pixels to fill a GPU with taller tiles.
  const int rows = is_narrow || conv.poolings >= 4 ? 2 : conv.poolings >= 3 ? 4 : 6;
  if (conv.epilogue) return {std::min(rows, 4), 1};
  const int matrices = ceil_div(channels, shape.columns);
  const int most_tiles =
      std::min({kMostTiles, kMostChannels / shape.columns, most_sums / shape.lane_sums() / rows});
  return {rows, ceil_div(matrices, ceil_div(matrices, most_tiles))};
}

// The halves that one output channel has in a block.
int column_length(int taps, int depth) {
  constexpr int kSpareHalves = 8;
  return taps * depth | kSpareHalves;
}

std::vector<std::byte> pack_columns(const ConvWeights& weights, int tile_channels, int channels, int depth) {
  std::vector<std::byte> bytes;
  std::vector<float> values(channels);
  for (int output = 0; output < channels; ++output) values[output] = weights.bias(output);
  append_values(bytes, values, ElementType::kFloat32);
  values.clear();
  for (int first = 0; first < channels; first += tile_channels) {
    for (int phase = 0; phase < weights.phase_count(); ++phase) {
      const std::vector<ConvWeights::Tap> taps = weights.taps(phase);
      for (auto block = taps.begin(); block != taps.end();) {
        const auto count = static_cast<int>(
            std::ranges::count(taps, block->first_channel, &ConvWeights::Tap::first_channel));
        for (int output = first; output < first + tile_channels; ++output) {
          for (int i = 0; i < column_length(count, depth); ++i)
            values.push_back(i < count * depth ? weights.weight(block[i / depth], output, i % depth) : 0);
        }
        block += count;
      }
    }
  }
  append_values(bytes, values, ElementType::kFloat16);
  return bytes;
}

}  // namespace

StepKernel standard_conv(const ConvStep& conv, const StandardShape& shape) {
  const ConvWeights weights(conv, shape.depth);
  // The padding of the last block is written too.
  const int written = conv.epilogue ? kQuad : weights.output_blocks() * shape.depth;
  const StandardTile tile = choose_standard_tile(conv, written, shape);
  const int tile_channels = tile.tiles * shape.columns;
  const int channels = round_up(weights.output_blocks() * shape.depth, tile_channels);
  const int step = weights.output_step();

  StepKernel result;
  Kernel& kernel = result.kernel;
  kernel.code = "standard_conv" + epilogue_of(conv) + shape.suffix();
  weights.describe(result);
  shape.specialize(kernel);
  kernel.constants[kRows] = tile.rows;
  kernel.constants[kTileBlocks] = tile.tiles;
  result.label = text("standard_conv", shape.suffix(), " ", shape.rows, "x", tile.rows, "x", tile_channels);
  const Extent evaluated{shape.subgroups() * shape.rows, tile.rows};
  result.grid = {.tile = {evaluated.width * step, evaluated.height * step},
                 .depth = ceil_div(written, tile_channels) * weights.phase_count(),
                 .depth_is_first = true,
                 .has_border_row = true};
  result.flops_a_tile = 2.0 * static_cast<double>(evaluated.area() * weights.taps(0).size()) *
                        result.grid.depth * tile_channels * shape.depth;
  result.reach = {shape.rows * step + 2, result.grid.tile.height + 2};
  const uint64_t halves = result.channel_counts[0] * column_length(4, shape.depth) +
                          result.channel_counts[1] * column_length(9, shape.depth);
  result.weights = weights.packed_later(
      {tile_channels}, channels * (sizeof(float) + weights.phase_count() * halves * sizeof(uint16_t)),
      [=] { return pack_columns(weights, tile_channels, channels, shape.depth); });
  return result;
}

}  // namespace mf::gpu

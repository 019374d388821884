#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/conv_weights.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kHalvesALoad = 8;

// In matrices.
struct RegisterTile {
  int rows = 0;
  int spans = 0;
  int blocks = 0;
};

// Only a software driver gathers, and it takes many seconds to compile large or unrolled tiles.
bool is_software(const MatrixLayout& layout) { return layout.lane_inputs == 1; }

// Measured on an H100. About 64 sums a lane does best: twice that leaves too few subgroups to hide latency.
RegisterTile choose_tile(const ConvStep& conv, int output_blocks, const MatrixLayout& layout) {
  const bool is_upsampling = conv.coarse_channels > 0;
  if (is_software(layout))
    return is_upsampling ? RegisterTile{2, 2, 1} : RegisterTile{2, 1, std::min(output_blocks, 2)};
  // Phases read every other row of the fine source, so taller tiles share little there.
  RegisterTile tile = is_upsampling ? RegisterTile{4, 2, 2} : RegisterTile{8, 1, 2};
  if (!is_upsampling && output_blocks == 3) tile = {6, 1, 3};
  // With one block to sum over, the kernel only waits for memory, and small tiles keep more loads in flight.
  if (!is_upsampling && conv.fine_channels <= layout.shape.block) tile.rows = 4;
  // Where a lane holds twice the sums of each matrix, half the matrices fill its registers.
  if (layout.lane_outputs * layout.lane_pixels > 4) tile.rows = std::max(2, tile.rows / 4 * 2);
  tile.blocks = std::min(tile.blocks, output_blocks);
  return tile;
}

// Unrolling the sum over channels gains 10 to 20%, until the code outgrows the instruction cache.
bool unrolls(size_t taps, const MatrixLayout& layout) { return taps <= (is_software(layout) ? 18 : 72); }

// NVIDIA's registers hold the second and third pair of elements the other way round. Storing them so
// spares the kernel four moves a matrix.
int element_at(int position, const MatrixLayout& layout) {
  return layout.lane_pixels == 2 ? (position & ~6) | (position & 2) << 1 | (position & 4) >> 1 : position;
}

// A lane's share of a matrix is split into loads, and the lanes' loads lie side by side.
void append_matrix(std::vector<float>& values, const ConvWeights& weights, const ConvWeights::Tap& tap,
                   int block, const MatrixLayout& layout) {
  for (int part = 0; part < layout.lane_weights; part += kHalvesALoad) {
    for (int lane = 0; lane < layout.lanes; ++lane) {
      for (int i = part; i < part + kHalvesALoad; ++i) {
        const MatrixLayout::WeightPlace place =
            layout.weights[lane * layout.lane_weights + element_at(i, layout)];
        values.push_back(
            weights.weight(tap, block * layout.shape.block + place.output_channel, place.input_channel));
      }
    }
  }
}

std::vector<std::byte> pack(const ConvWeights& weights, int tile_blocks, const MatrixLayout& layout) {
  std::vector<std::byte> bytes;
  const int padded_blocks = round_up(weights.output_blocks(), tile_blocks);
  std::vector<float> values(static_cast<size_t>(padded_blocks) * layout.shape.block);
  for (size_t output = 0; output < values.size(); ++output)
    values[output] = weights.bias(static_cast<int>(output));
  append_values(bytes, values, ElementType::kFloat32);

  for (int first = 0; first < padded_blocks; first += tile_blocks) {
    for (int phase = 0; phase < weights.phase_count(); ++phase) {
      values.clear();
      for (const ConvWeights::Tap& tap : weights.taps(phase)) {
        for (int block = first; block < first + tile_blocks; ++block)
          append_matrix(values, weights, tap, block, layout);
      }
      append_values(bytes, values, ElementType::kFloat16);
    }
  }
  return bytes;
}

}  // namespace

StepKernel matrix_conv(const ConvStep& conv, const MatrixLayout& layout) {
  const auto [block, columns] = layout.shape;
  const int lanes = layout.lanes;
  const ConvWeights weights(conv, block);
  const RegisterTile tile = choose_tile(conv, weights.output_blocks(), layout);

  StepKernel result;
  Kernel& kernel = result.kernel;
  kernel.code = "matrix_conv" + epilogue_of(conv) + "_" + layout.shape.name();
  kernel.subgroup_size = lanes;
  weights.describe(result);
  kernel.constants[kLanes] = lanes;
  kernel.constants[kLaneWeights] = layout.lane_weights;
  kernel.constants[kLaneInputs] = layout.lane_inputs;
  kernel.constants[kLaneOutputs] = layout.lane_outputs;
  kernel.constants[kLanePixels] = layout.lane_pixels;
  for (size_t i = 0; i < layout.rules.size(); ++i) {
    kernel.constants[kLaneMasks] |= layout.rules[i].mask << (8 * i);
    kernel.constants[kLaneShifts] |= layout.rules[i].shift << (8 * i);
  }
  if (unrolls(weights.taps(0).size(), layout)) {
    kernel.constants[kCoarseBlocks] = result.channel_counts[0];
    kernel.constants[kFineBlocks] = result.channel_counts[1];
  }
  kernel.constants[kRows] = tile.rows;
  kernel.constants[kSpans] = tile.spans;
  kernel.constants[kTileBlocks] = tile.blocks;

  const int step = weights.output_step();
  result.label = text("matrix_conv ", tile.spans * columns, "x", tile.rows, "x", tile.blocks * block);
  result.grid = {.tile = {tile.spans * columns * step, tile.rows * step},
                 .tasks_a_tile = weights.phase_count(),
                 .tasks_a_group = kThreads / lanes,
                 .depth = ceil_div(weights.output_blocks(), tile.blocks),
                 .depth_is_first = true,
                 .has_border_row = true};
  result.flops_a_tile = 2.0 * static_cast<double>(result.grid.tile.area() * weights.taps(0).size()) *
                        result.grid.depth * tile.blocks * block * block;
  result.reach = {result.grid.tile.width + 2, result.grid.tile.height + 2};
  // The addresses take the place of inputs that it does not have. An image is bound as usual.
  const int last_source = conv.coarse_channels > 0 && conv.fine_channels > 0 ? 2 : 1;
  result.addresses = conv.epilogue ? AddressList{20, {1, kWeightsSlot}}
                                   : AddressList{16, {last_source, kOutputSlot, 1, kWeightsSlot}};
  const uint64_t block_bytes =
      block * sizeof(float) + weights.tap_count() * layout.weights.size() * sizeof(uint16_t);
  result.weights =
      weights.packed_later(block_bytes * result.grid.depth * tile.blocks,
                           [=](const ConvWeights& same) { return pack(same, tile.blocks, layout); });
  return result;
}

}  // namespace mf::gpu

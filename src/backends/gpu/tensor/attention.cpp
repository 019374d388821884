// The host's side of kernels/tensor/attention_launch.slang, and the choice among its kernels.
#include <algorithm>

#include "backends/gpu/tensor/tensor_kernels.h"
#include "backends/gpu/tensor/walk.h"

namespace mf::gpu {
namespace {

constexpr int kAttentionSubgroups = 4;
constexpr int kFirstBiasSlot = 4;

struct AttentionParameters {
  int32_t queries = 0;
  int32_t keys = 0;
  int32_t depth = 0;
  int32_t width = 0;
  std::array<int32_t, 4> row_strides{};
  float scale = 1;
  int32_t bias_run = 1;
  int32_t workgroups = 0;
  int32_t padding_start = 0;
  std::array<std::array<int32_t, 4>, 2> bias_strides{};
};

// Of the output, the queries, the keys and the values, in elements.
std::array<int, 4> find_alignments(const TensorStep& step, int64_t keys) {
  std::array<int, 4> alignments{};
  Shape shape = step.shape;
  for (int slot = 0; slot < kFirstBiasSlot; ++slot) {
    if (slot == 2) shape.end()[-2] = keys;
    alignments.at(slot) = alignment_of(operand_at(step, slot), shape, narrow(shape.size()) - 1);
  }
  return alignments;
}

bool has_halves(const TensorStep& step) {
  return std::ranges::all_of(std::span(step.inputs).first(kFirstBiasSlot - 1),
                             [](const Operand& input) { return input.type == ElementType::kFloat16; });
}

bool suits_matrices(const TensorStep& step, const AttentionParameters& sizes,
                    const std::array<int, 4>& alignments) {
  // A subgroup holds its queries and its sums in registers.
  constexpr int kLongestRow = 128;
  return has_halves(step) && std::ranges::min(std::span(alignments).subspan(1)) >= kHalfRun &&
         sizes.depth % kHalfRun == 0 && sizes.width % kHalfRun == 0 &&
         std::max(sizes.depth, sizes.width) <= kLongestRow;
}

// In matrices and subgroups.
struct AttentionTile {
  int query_tiles = 1;
  int key_steps = 1;
  int slices = 1;
};

AttentionTile choose_tile(const AttentionParameters& sizes, int64_t heads, const LaneGrid& grid) {
  if (grid.is_software()) return {.slices = 2};
  AttentionTile tile{
      .query_tiles = std::max(sizes.depth, sizes.width) <= 64 && sizes.queries > grid.rows ? 2 : 1,
      .key_steps = 2};
  const int64_t threads = heads * ceil_div(sizes.queries, tile.query_tiles * grid.rows) * grid.lanes;
  tile.slices = power_of_two(kEnoughThreads / threads, 1,
                             power_of_two(sizes.keys / (4 * grid.depth), 1, kAttentionSubgroups));
  return tile;
}

// Returns the workgroups for each head.
int use_matrices(LaunchWriter& launch, const AttentionParameters& sizes, int64_t heads, bool has_bias,
                 const LaneGrid& grid) {
  const AttentionTile tile = choose_tile(sizes, heads, grid);
  const int queries = kAttentionSubgroups / tile.slices * tile.query_tiles * grid.rows;
  const bool short_runs_waste_less =
      round_up(sizes.width, kQuad * grid.down()) < round_up(sizes.width, kHalfRun * grid.down());
  const int value_run = short_runs_waste_less ? kQuad : kHalfRun;
  launch.use(text("grid_attention_", grid.lanes));
  launch.describe(queries, "x", tile.key_steps * grid.depth, "/", tile.slices);
  launch.set(id::kNumbersByRow, grid.numbers_by_row);
  launch.set(id::kQueryTiles, tile.query_tiles);
  launch.set(id::kKeySteps, tile.key_steps);
  launch.set(id::kSlices, tile.slices);
  launch.set(id::kDepth, sizes.depth);
  launch.set(id::kChunks, ceil_div(sizes.depth, grid.across * kHalfRun));
  launch.set(id::kSlabs, ceil_div(sizes.width, grid.down() * value_run));
  launch.set(id::kValueRun, value_run);
  // Within these, the kernel's first maximum neither overflows nor fades when it is scaled.
  launch.set(id::kScalesLate, !has_bias && sizes.scale > 1e-6F && sizes.scale < 1e6F);
  launch.take_addresses(grid.lanes, {1, 2, 3, kWeightsSlot});
  return ceil_div(sizes.queries, queries);
}

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::Attention& attention, const DeviceCaps& caps) {
  // A workgroup's share in kernels/tensor/attention.slang and standard_attention.slang.
  constexpr int kQueries = 32;
  constexpr int kColumns = 64;
  const size_t leading = step.shape.size() - 2;
  LaunchWriter launch(step, "attention");
  const Walk heads(step, leading, 1);
  heads.store(launch);
  AttentionParameters parameters{.queries = narrow(step.shape[leading]),
                                 .keys = narrow(attention.keys),
                                 .depth = narrow(attention.depth),
                                 .width = narrow(step.shape.back()),
                                 .scale = attention.scale,
                                 .bias_run = narrow(attention.bias_run),
                                 .padding_start = narrow(launch.stored().size())};
  launch.store(std::vector<std::byte>(kRunBytes));
  const std::array<int, 4> alignments = find_alignments(step, attention.keys);
  for (int slot = 0; slot < kFirstBiasSlot; ++slot) {
    parameters.row_strides.at(slot) = narrow(operand_at(step, slot).strides[leading]);
    launch.set_aligned(slot, alignments.at(slot) >= kQuad);
  }
  const int biases = slot_count(step) - kFirstBiasSlot;
  for (int bias = 0; bias < biases; ++bias) {
    for (int axis = 0; axis < 3; ++axis)
      parameters.bias_strides.at(bias).at(axis) =
          narrow(operand_at(step, kFirstBiasSlot + bias).strides[leading + axis]);
  }
  launch.set(id::kBiasCount, biases);
  launch.set(id::kBiasMasks, attention.bias_masks);
  launch.set(id::kZeroesNan, attention.zeroes_nan);
  launch.set(id::kIsRagged, parameters.depth % kQuad != 0 || parameters.width % kQuad != 0);

  if (caps.standard_halves && has_halves(step)) {
    launch.use("standard_attention");
    launch.set_matrices(*caps.standard_halves, kQueries, kColumns);
  }
  const int64_t each_head =
      caps.half_grid && suits_matrices(step, parameters, alignments)
          ? use_matrices(launch, parameters, heads.count(), biases > 0, *caps.half_grid)
          : ceil_div(parameters.queries, kQueries) * ceil_div(parameters.width, kColumns);
  parameters.workgroups = narrow(heads.count() * each_head);
  return launch.finish(
      parameters, heads.count() * each_head,
      2.0 * heads.count() * parameters.queries * parameters.keys * (parameters.depth + parameters.width));
}

}  // namespace mf::gpu

// The host's side of kernels/tensor/matmul_operands.slang and matrix_matmul_operands.slang.
#include <numeric>

#include "backends/gpu/tensor/tensor_kernels.h"
#include "backends/gpu/tensor/tiles.h"
#include "backends/gpu/tensor/walk.h"

namespace mf::gpu {
namespace {

struct MatMulParameters {
  int32_t rows = 0;
  int32_t columns = 0;
  int32_t depth = 0;
  int32_t workgroups = 0;
  std::array<int32_t, 2> input_strides{};
  std::array<int32_t, 2> weight_strides{};
  std::array<float, 2> activation{};
  int32_t output_stride = 0;
  int32_t residual_stride = 0;
};

std::array<int32_t, 2> last_strides(const Operand& operand) {
  return {narrow(operand.strides.end()[-2]), narrow(operand.strides.back())};
}

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::MatMul& product, const DeviceCaps& caps) {
  const int last = narrow(step.shape.size()) - 1;
  const Operand& first = step.inputs[0];
  const Operand& second = step.inputs[1];
  Shape first_shape = step.shape;
  Shape second_shape = step.shape;
  first_shape[last] = second_shape[last - 1] = product.depth;
  MatMulParameters parameters{.rows = narrow(step.shape[last - 1]),
                              .columns = narrow(step.shape[last]),
                              .depth = narrow(product.depth),
                              .input_strides = last_strides(first),
                              .weight_strides = last_strides(second),
                              .activation = {product.epilogue.activation.a, product.epilogue.activation.b},
                              .output_stride = last_strides(step.output)[0],
                              .residual_stride = last_strides(step.inputs.back())[0]};

  LaunchWriter launch(step, "");
  const Walk batches(step, last - 1, 1);
  batches.store(launch);
  launch.store(std::vector<std::byte>(kRunBytes));  // What lies past the depth.
  const std::array<const Shape*, 4> shapes{&step.shape, &first_shape, &second_shape, &step.shape};
  for (int slot = 0; slot < slot_count(step); ++slot)
    launch.set_aligned(slot, alignment_of(operand_at(step, slot), *shapes.at(slot), last) >= kQuad);
  launch.set_epilogue(product.epilogue);
  launch.set(id::kIsRagged, parameters.columns % kQuad != 0);
  launch.set(id::kHasRaggedDepth, parameters.depth % kQuad != 0);

  ProductSize size{batches.count(), parameters.rows, parameters.columns, ceil_div(parameters.depth, kQuad)};
  Tiling tiling;
  const std::optional<LaneGrid>& grid = caps.half_grid;
  const int piece = std::gcd(parameters.depth, kHalfRun);
  const int first_piece = 2 * std::gcd(piece, alignment_of(first, first_shape, last));
  const int second_piece = 2 * std::gcd(piece, alignment_of(second, second_shape, last - 1));
  const bool has_quads = alignment_of(second, second_shape, last) >= kQuad && size.columns % kQuad == 0;
  const bool has_halves = first.type == ElementType::kFloat16 && second.type == ElementType::kFloat16;
  if (grid && has_halves && grid->takes_pieces_of(first_piece) &&
      (has_quads || grid->takes_pieces_of(second_piece))) {
    size.depth_runs = ceil_div(parameters.depth, kHalfRun);
    const MatrixTiling matrices = use_matrix_product(launch, "matmul", size, *grid);
    launch.set(id::kPieceBytes, first_piece);
    launch.set(id::kWeightPieceBytes,
               has_quads && matrices.tiles * grid->lane_rows() >= kQuad ? 0 : second_piece);
    launch.take_addresses(grid->lanes, {1, 2, kWeightsSlot});
    tiling = {matrices.workgroups, matrices.sums};
  } else {
    std::optional<Tiling> standard;
    if (has_halves && caps.standard_halves)
      standard = use_standard_product(launch, "matmul", size, *caps.standard_halves);
    tiling = standard ? *standard : use_portable_product(launch, "matmul", size, caps);
  }
  parameters.workgroups = narrow(tiling.workgroups);
  return launch.finish(parameters, tiling.workgroups,
                       2.0 * static_cast<double>(tiling.sums) * parameters.depth);
}

}  // namespace mf::gpu

// work::MatMul. The second matrix is copied into a panel, a block at a time, as it is used.
#include <numeric>

#include "backends/cpu/tensor/panels.h"

namespace mf::cpu {
namespace {

// Copying a panel costs as much as multiplying a few rows by it.
constexpr int kMostRows = 10 * kRowUnit;

class MatMulKernel final : public TensorKernel {
 public:
  MatMulKernel(const work::MatMul& product, const KernelSetup& setup)
      : TensorKernel(setup),
        depth_(static_cast<int>(product.depth)),
        outer_(leading_axes(step_.shape, 2)),
        rows_(static_cast<int>(step_.shape[outer_.size()])),
        tile_rows_(even_part(rows_, kMostRows, kRowUnit)),
        panels_(
            cut_panels(static_cast<int>(step_.shape.back()), primitives_.lanes, primitives_.panel_vectors)),
        multiplier_(product.epilogue, step_, primitives_, depth_, tile_rows_, scratch_),
        reads_in_place_(step_.inputs[0].type == ElementType::kFloat32 && step_.inputs[0].strides.back() == 1),
        weights_(scratch_.add<float>(multiplier_.block_depth() * kMaxPanelColumns)),
        inputs_(scratch_.add<float>(reads_in_place_ ? 0 : tile_rows_ * multiplier_.block_depth())),
        steps_(multiplier_.block_depth()) {
    std::iota(steps_.begin(), steps_.end(), 0);
    const int64_t pitch =
        reads_in_place_ ? step_.inputs[0].strides[outer_.size()] : multiplier_.block_depth();
    for (int row = 0; row < tile_rows_; ++row) row_offsets_.push_back(static_cast<int32_t>(row * pitch));
  }

  void run(const TensorRun& run) const override {
    const int panels = static_cast<int>(panels_.size());
    const int tiles = ceil_div(rows_, tile_rows_);
    const int items = static_cast<int>(element_count(outer_)) * tiles * panels;
    run.spread(items, flops() / (2 * primitives_.lanes), Subnormals::kFlush,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int item = batch.first; item < batch.end; ++item)
                   multiply(run, item / panels / tiles, item / panels % tiles * tile_rows_,
                            panels_[item % panels], scratch);
               });
  }

  [[nodiscard]] std::string name() const override { return "matmul"; }
  [[nodiscard]] double flops() const override {
    return 2.0 * static_cast<double>(element_count(outer_)) * rows_ * depth_ *
           (panels_.back().first + panels_.back().width);
  }

 private:
  void multiply(const TensorRun& run, int matrix, int row, const Panel& panel, std::byte* scratch) const {
    const auto part = [&](const Operand& operand, std::byte* data, int y, int x, int count, int columns) {
      const Rows rows{
          data, operand.type, count, columns, operand.strides[outer_.size()], operand.strides.back()};
      return rows.moved(offset_of(matrix, outer_, operand.strides.data()) + y * rows.row_stride +
                        x * rows.column_stride);
    };
    const int count = std::min(tile_rows_, rows_ - row);
    Product whole{.rows = row_offsets_.data(),
                  .steps = steps_.data(),
                  .count = count,
                  .columns = panel.columns,
                  .weights = weights_.in(scratch),
                  .start = kZeroBias.data(),
                  .output = part(step_.output, run.output, row, panel.first, count, panel.columns)};
    if (step_.inputs.size() > 2)
      whole.residual = part(step_.inputs[2], run.inputs[2], row, panel.first, count, panel.columns);
    multiplier_.run(primitives_.multiply, whole, scratch, [&](Product& product, int first) {
      const Rows inputs = part(step_.inputs[0], run.inputs[0], row, first, count, product.depth);
      if (!reads_in_place_) primitives_.load(inputs, inputs_.in(scratch), multiplier_.block_depth());
      product.input = reads_in_place_ ? inputs.data : reinterpret_cast<std::byte*>(inputs_.in(scratch));
      primitives_.load(part(step_.inputs[1], run.inputs[1], first, panel.first, product.depth, panel.columns),
                       weights_.in(scratch), panel.width);
    });
  }

  int depth_;
  Shape outer_;
  int rows_;
  int tile_rows_;
  std::vector<Panel> panels_;
  PanelMultiplier multiplier_;
  bool reads_in_place_;
  Slot<float> weights_;
  Slot<float> inputs_;
  std::vector<int32_t> steps_;
  std::vector<int32_t> row_offsets_;
};

}  // namespace

KernelPointer make_kernel(const work::MatMul& product, const KernelSetup& setup) {
  return std::make_unique<MatMulKernel>(product, setup);
}

}  // namespace mf::cpu

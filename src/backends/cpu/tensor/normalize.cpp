#include <cfloat>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

class NormalizeKernel final : public TensorKernel {
 public:
  NormalizeKernel(const work::Normalize& normalize, const KernelSetup& setup)
      : TensorKernel(setup),
        job_{.kind = normalize.kind,
             .epsilon = normalize.epsilon,
             .length = static_cast<int>(step_.shape.back()),
             .scale = normalize.scale.empty() ? nullptr : normalize.scale.data(),
             .bias = normalize.bias.data()},
        outer_(leading_axes(step_.shape, 1)) {
    if (step_.inputs[0].type != ElementType::kFloat32 || step_.output.type != ElementType::kFloat32)
      row_ = scratch_.add<float>(job_.length);
  }

  void run(const TensorRun& run) const override {
    // Two sums across lanes, a root and a division.
    constexpr double kCyclesPerRow = 80;
    const auto rows = static_cast<int>(element_count(outer_));
    const double cycles = rows * (kCyclesPerRow + 6.0 * job_.length / primitives_.lanes);
    run.spread(rows, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      float* floats = row_.in(scratch);
      for (int index = batch.first; index < batch.end; ++index) {
        const Rows input = row_of(step_.inputs[0], run.inputs[0], index);
        const Rows output = row_of(step_.output, run.output, index);
        if (!input.is_dense_floats()) primitives_.load(input, floats, job_.length);
        primitives_.normalize(job_, input.is_dense_floats() ? input.floats() : floats,
                              output.is_dense_floats() ? output.floats() : floats);
        if (!output.is_dense_floats()) primitives_.store(floats, job_.length, output);
      }
    });
  }

  [[nodiscard]] std::string name() const override {
    using enum op::Normalize::Kind;
    return job_.kind == kSoftmax || job_.kind == kLogSoftmax ? "softmax" : "normalize";
  }

 private:
  [[nodiscard]] Rows row_of(const Operand& operand, std::byte* data, int index) const {
    return Rows{.data = data, .type = operand.type, .columns = job_.length}.moved(
        offset_of(index, outer_, operand.strides.data()));
  }

  RowNormalization job_;
  Shape outer_;
  Slot<float> row_;
};

// Short rows are transposed, so that each lane has one and nothing is summed across lanes.
class ShortSoftmaxKernel final : public TensorKernel {
 public:
  static constexpr int kLongestRow = 24;

  explicit ShortSoftmaxKernel(const KernelSetup& setup)
      : TensorKernel(setup),
        length_(static_cast<int>(step_.shape.back())),
        outer_(leading_axes(step_.shape, 1)),
        rows_(static_cast<int>(element_count(outer_))) {}

  void run(const TensorRun& run) const override {
    run.spread(ceil_div(rows_, kRows), rows_ * (10 + 2.0 * length_), Subnormals::kKeep,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int item = batch.first; item < batch.end; ++item) soften(run, item * kRows, scratch);
               });
  }

  [[nodiscard]] std::string name() const override { return "softmax+short"; }

 private:
  static constexpr int kRows = 64;
  using Offsets = std::array<int32_t, kRows>;

  [[nodiscard]] Rows rows_of(const Operand& operand, std::byte* data, int first, Offsets& offsets) const {
    Rows rows{data, operand.type, std::min(kRows, rows_ - first), length_, operand.strides[0]};
    if (outer_.size() == 1) return rows.part(first, rows.count);
    for (int row = 0; row < rows.count; ++row)
      offsets[row] = static_cast<int32_t>(offset_of(first + row, outer_, operand.strides.data()));
    rows.offsets = offsets.data();
    return rows;
  }

  void soften(const TensorRun& run, int first, std::byte* scratch) const {
    Offsets offsets;
    const Rows input = rows_of(step_.inputs[0], run.inputs[0], first, offsets);
    float* dense = dense_.in(scratch);
    float* scores = scores_.in(scratch);
    const Rows transposed{
        reinterpret_cast<std::byte*>(dense), ElementType::kFloat32, length_, kRows, 1, length_};
    primitives_.load(input, dense, length_);
    std::fill(dense + input.size(), dense + transposed.size(), 0.0F);
    primitives_.load(transposed, scores, kRows);

    alignas(kCacheLineBytes) std::array<float, kRows> maxima;
    alignas(kCacheLineBytes) std::array<float, kRows> totals{};
    maxima.fill(-FLT_MAX);
    primitives_.softmax_block({scores, length_, kRows, maxima.data(), totals.data()});
    for (float* line = scores; line != scores + transposed.size(); line += kRows)
      primitives_.apply({Function::kDiv}, line, totals.data(), nullptr, line, kRows);

    primitives_.store(scores, kRows, transposed);
    primitives_.store(dense, length_, rows_of(step_.output, run.output, first, offsets));
  }

  int length_;
  Shape outer_;
  int rows_;
  Slot<float> dense_ = scratch_.add<float>(size_t{kRows} * length_);
  Slot<float> scores_ = scratch_.add<float>(size_t{kRows} * length_);
};

}  // namespace

KernelPointer make_kernel(const work::Normalize& normalize, const KernelSetup& setup) {
  const Shape& shape = setup.step.shape;
  if (normalize.kind == op::Normalize::Kind::kSoftmax && normalize.scale.empty() &&
      shape.back() <= ShortSoftmaxKernel::kLongestRow && element_count(shape) / shape.back() >= kMaxLanes)
    return std::make_unique<ShortSoftmaxKernel>(setup);
  return std::make_unique<NormalizeKernel>(normalize, setup);
}

}  // namespace mf::cpu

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

}  // namespace

KernelPointer make_kernel(const work::Normalize& normalize, const KernelSetup& setup) {
  return std::make_unique<NormalizeKernel>(normalize, setup);
}

}  // namespace mf::cpu

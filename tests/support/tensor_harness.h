// Runs a graph of tensors on a back end and on the reference evaluator, and compares the two.
#pragma once

#include "support/harness.h"

namespace mf::test {

// Every kernel set, and the CPU's best once more with fp16 tensors.
std::vector<KernelSet> tensor_kernel_sets();

class TensorCase {
 public:
  explicit TensorCase(unsigned seed = 1) : random(seed) {}

  // Uniform in [low, high]. Floats are values that fp16 holds, so that narrowing them changes nothing.
  Tensor draw(Shape shape, ElementType type = ElementType::kFloat32, double low = -1, double high = 1);
  ValueId input(Tensor tensor);
  ValueId input(Shape shape, ElementType type = ElementType::kFloat32, double low = -1, double high = 1);
  ValueId constant(Tensor tensor);
  ValueId scalar(float value) { return constant(Tensor::from_floats({}, {value})); }

  ValueId add(op::Operator op, std::vector<ValueId> operands);
  ValueId apply(Function function, std::vector<ValueId> operands) {
    return add(op::Elementwise{function}, std::move(operands));
  }
  // With weights that keep the values' size about the same.
  ValueId conv(ValueId source, int64_t channels, int64_t side, const op::Conv& geometry = {});
  ValueId linear(ValueId source, int64_t channels);
  // With a rescale that spreads the results over the type's range, in ONNX's form or in TOSA's.
  ValueId quantized_conv(ValueId source, int64_t channels, int64_t side, const op::Conv& geometry,
                         bool is_tosa);
  ValueId table(ValueId source);
  [[nodiscard]] Shape shape(ValueId id) const { return graph.value(id).shape; }

  TensorCase& output(ValueId id);

  Graph graph;
  std::vector<Tensor> inputs;
  std::mt19937 random;
  bool fuses = true;
  bool is_in_buffers = true;  // A GPU works on a copy of a host tensor, which has no guards.
  // Multiplies the tolerance of floats, which is a few roundings of each value plus `error_floor` times the
  // output's largest. Integers must be exact.
  double slack = 1;
  double error_floor = 1;
  int non_finite_rounds = 0;  // Further runs, with an infinity or a NaN in each input.
};

// Working memory starts as NaN, and every input and output lies between guards. Returns the plan.
Plan expect_tensors_match(const KernelSet& kernels, const TensorCase& test_case);

}  // namespace mf::test

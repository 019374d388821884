#include "ir/reference.h"

#include "base/error.h"
#include "ir/operands.h"
#include "ir/reference_tensors.h"

namespace mf::reference {

void evaluate_node(const op::Operator& op, std::span<const Array* const> inputs, Array& result) {
  const auto count = static_cast<size_t>(element_count(result.shape));
  is_float(result.type) ? result.elements.resize(count) : result.integers.resize(count);
  std::visit(
      [&]<class Operator>(const Operator& chosen) {
        if constexpr (std::is_same_v<Operator, op::Image>) {
          fail(Fault::kInternal, "an image operator cannot be evaluated ahead of time");
        } else {
          compute(chosen, inputs, result);
        }
      },
      op);
}

Array to_array(const Tensor& tensor) {
  if (!is_float(tensor.type)) return {tensor.shape, {}, tensor.to_integers(), tensor.type};
  const std::vector<float> elements = tensor.to_floats();
  return {tensor.shape, {elements.begin(), elements.end()}, {}, tensor.type};
}

Tensor to_tensor(const Array& array) {
  if (!is_float(array.type)) return Tensor::from_integers(array.shape, array.integers, array.type);
  return Tensor::from_floats(array.shape, {array.elements.begin(), array.elements.end()}, array.type);
}

Tensor evaluate_operator(const op::Operator& op, std::span<const Tensor* const> operands) {
  std::vector<Value> values(operands.size());
  std::vector<Array> arrays(operands.size());
  std::vector<const Value*> described;
  std::vector<const Array*> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    described.push_back(
        &(values[i] = {"a constant", ValueKind::kConstant, operands[i]->shape, operands[i]->type}));
    inputs.push_back(&(arrays[i] = to_array(*operands[i])));
  }
  const Value value = infer_result(op, described);
  Array result{.shape = value.shape, .type = value.type};
  evaluate_node(op, inputs, result);
  return to_tensor(result);
}

}  // namespace mf::reference

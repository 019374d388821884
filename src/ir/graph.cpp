#include "ir/graph.h"

#include "ir/operands.h"

namespace mf {

ValueId Graph::add_value(Value value) {
  values_.push_back(std::move(value));
  return static_cast<ValueId>(values_.size() - 1);
}

ValueId Graph::add_input(std::string name, ValueKind kind, Shape shape, ElementType type, StateRole state) {
  inputs_.push_back(add_value(
      {.name = std::move(name), .kind = kind, .shape = std::move(shape), .type = type, .state = state}));
  return inputs_.back();
}

std::array<ValueId, 2> Graph::add_state(const std::string& name, const Shape& shape, ElementType type) {
  return {add_input(name, ValueKind::kTensor, shape, type, StateRole::kPrevious),
          add_input("next " + name, ValueKind::kTensor, shape, type, StateRole::kNext)};
}

ValueId Graph::add_constant(std::string name, std::shared_ptr<const Tensor> tensor) {
  Value value{std::move(name), ValueKind::kConstant, tensor->shape, tensor->type};
  value.constant = std::move(tensor);
  return add_value(std::move(value));
}

ValueId Graph::add_node(std::string name, op::Operator op, std::vector<ValueId> inputs) {
  std::vector<const Value*> operands;
  operands.reserve(inputs.size());
  for (const ValueId id : inputs) operands.push_back(&value(id));
  Value result = infer_result(op, operands);
  result.name = std::move(name);
  const ValueId output = add_value(std::move(result));
  nodes_.push_back({std::move(op), std::move(inputs), output});
  return output;
}

}  // namespace mf

// The reference evaluator says what each operator means. What whole weights pass through (views, casts and
// arithmetic on floats) has a quicker way here, so that a large model is not slow to load.
#include "import/lowering/folding.h"

#include <array>

#include "ir/reference.h"

namespace mf::lowering {
namespace {

Tensor expanded(const Tensor& x, const Shape& shape) {
  std::vector<int64_t> strides = row_major_strides(x.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (x.shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return x.gathered(shape, strides);
}

Tensor rearranged(const op::Operator& op, const Tensor& x, const Shape& shape) {
  if (std::holds_alternative<op::Reshape>(op)) return {x.type, shape, x.bytes};
  if (std::holds_alternative<op::Expand>(op)) return expanded(x, shape);
  const std::vector<int64_t> dense = row_major_strides(x.shape);
  std::vector<int64_t> strides = dense;
  int64_t offset = 0;
  if (const auto* transpose = std::get_if<op::Transpose>(&op)) {
    for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = dense[transpose->order[axis]];
  } else if (const auto* slice = std::get_if<op::Slice>(&op)) {
    offset = slice->start * dense[slice->axis];
    strides[slice->axis] *= slice->step;
  } else {
    const auto& windows = std::get<op::Windows>(op);
    strides[windows.axis] *= shape[windows.axis] > 1 ? windows.stride : 0;
    strides.push_back(windows.size > 1 ? dense[windows.axis] * windows.dilation : 0);
  }
  return x.gathered(shape, strides, offset);
}

Tensor applied(const op::Elementwise& function, std::span<const Tensor* const> operands,
               const Value& result) {
  std::array<std::vector<float>, 3> columns{{{0}, {0}, {0}}};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& operand = *operands[i];
    const bool is_ready = operand.shape == result.shape || element_count(operand.shape) == 1;
    columns[i] = is_ready ? operand.to_floats() : expanded(operand, result.shape).to_floats();
  }
  std::vector<float> elements(element_count(result.shape));
  for (size_t i = 0; i < elements.size(); ++i) {
    const auto at = [&](size_t operand) { return columns[operand][columns[operand].size() == 1 ? 0 : i]; };
    elements[i] = static_cast<float>(reference::apply(function, at(0), at(1), at(2)));
  }
  return Tensor::from_floats(result.shape, elements, result.type);
}

}  // namespace

Tensor fold_operator(const op::Operator& op, std::span<const Tensor* const> operands, const Value& result) {
  if (element_count(result.shape) == 0) return {result.type, result.shape};
  if (op::is_view(op)) return rearranged(op, *operands[0], result.shape);
  if (is_float(result.type)) {
    if (std::holds_alternative<op::Cast>(op))
      return Tensor::from_floats(result.shape, operands[0]->to_floats(), result.type);
    if (const auto* function = std::get_if<op::Elementwise>(&op)) return applied(*function, operands, result);
  }
  return reference::evaluate_operator(op, operands);
}

}  // namespace mf::lowering

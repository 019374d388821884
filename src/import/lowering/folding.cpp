// The reference evaluator says what each operator means. What whole weights pass through (views, casts and
// arithmetic on floats) has a quicker way here, so that a large model is not slow to load.
#include "import/lowering/emitter.h"

#include <array>

#include "ir/reference.h"
#include "ir/strided.h"

namespace mf::lowering {
namespace {

template <class View>
Tensor rearranged(const Tensor& x, const View& operation) {
  const Strided view = viewed(laid_out(0, x.shape, row_major_order(x.shape.size())), operation);
  return x.gathered(view.shape, view.strides, view.offset);
}

Tensor applied(const op::Elementwise& function, std::span<const Tensor* const> operands,
               const Value& result) {
  std::array<std::vector<float>, 3> columns{{{0}, {0}, {0}}};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& operand = *operands[i];
    const bool is_ready = operand.shape == result.shape || element_count(operand.shape) == 1;
    columns[i] = is_ready ? operand.to_floats() : rearranged(operand, op::Expand{result.shape}).to_floats();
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
  const Tensor& x = *operands[0];
  if (std::holds_alternative<op::Reshape>(op)) return {x.type, result.shape, x.bytes};
  if (const auto* transpose = std::get_if<op::Transpose>(&op)) return rearranged(x, *transpose);
  if (const auto* slice = std::get_if<op::Slice>(&op)) return rearranged(x, *slice);
  if (const auto* expand = std::get_if<op::Expand>(&op)) return rearranged(x, *expand);
  if (const auto* windows = std::get_if<op::Windows>(&op)) return rearranged(x, *windows);
  if (is_float(result.type)) {
    if (std::holds_alternative<op::Cast>(op))
      return Tensor::from_floats(result.shape, x.to_floats(), result.type);
    if (const auto* function = std::get_if<op::Elementwise>(&op)) return applied(*function, operands, result);
  }
  return reference::evaluate_operator(op, operands);
}

}  // namespace mf::lowering

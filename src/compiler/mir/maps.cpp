
#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

// Comparing and choosing 8-bit values is exact in fp32. Their arithmetic wraps around, which fp32 does not.
bool needs_integers(Function function, ElementType type) {
  return is_wide_integer(type) || (!is_float(type) && function < Function::kMin);
}

// Empty where the operands together are too much for one step.
std::optional<Expression> try_to_apply(ValueMap& held, const Node& node, op::Elementwise operation) {
  const op::Expand whole{held.graph().value(node.output).shape};
  std::vector<Expression> expanded(node.inputs.size());
  std::vector<const Expression*> operands(node.inputs.size());
  bool may_be_immediate = node.inputs.size() > 1;
  for (size_t i = node.inputs.size(); i-- > 0;) {
    const Value& input = held.graph().value(node.inputs[i]);
    if (may_be_immediate && input.constant && element_count(input.shape) == 1) {
      operation.a = input.constant->to_floats()[0];
      may_be_immediate = false;
      continue;
    }
    // What is broadcast is computed once, not for each element that sees it.
    if (element_count(input.shape) != element_count(whole.shape)) held.view(node.inputs[i]);
    expanded[i] = held.expression(node.inputs[i]);
    for (Strided& leaf : expanded[i].leaves) leaf = viewed(leaf, whole);
    operands[i] = &expanded[i];
  }
  if (operation == op::Elementwise{Function::kPow, 2} && operands[1] == nullptr) {
    operation = {Function::kMul};
    operands[1] = operands[0];
  }
  Expression result = applied(operation, operands);
  return result.fits_a_step() ? std::optional(std::move(result)) : std::nullopt;
}

void add_integer_step(ValueMap& held, const Node& node, Function function) {
  Expression sources;
  for (const ValueId id : node.inputs)
    sources.leaves.push_back(viewed(held.view(id), op::Expand{held.graph().value(node.output).shape}));
  add_step(held, node, work::IntegerMap{function}, sources.leaves, sources.order());
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::Elementwise& elementwise) {
  if (elementwise.function == Function::kIdentity)
    return held.hold(node.output, held.expression(node.inputs[0]));
  if (needs_integers(elementwise.function, held.graph().value(node.inputs.back()).type))
    return add_integer_step(held, node, elementwise.function);
  if (absorb(held, node, elementwise)) return;
  std::optional<Expression> result = try_to_apply(held, node, elementwise);
  for (size_t i = 0; !result; ++i) {
    held.view(node.inputs.at(i));
    result = try_to_apply(held, node, elementwise);
  }
  held.hold(node.output, std::move(*result));
}

void mir_step(ValueMap& held, const Node& node, const op::Cast& cast) {
  const ValueId input = node.inputs[0];
  const ElementType from = held.graph().value(input).type;
  const Expression& source = held.expression(input);
  const bool is_narrow_already = is_float(from) && source.is_view() && cast.type == ElementType::kFloat16 &&
                                 held.mir().type_of(source.leaves[0]) == cast.type;
  if (from == cast.type || is_narrow_already || (from == ElementType::kFloat16 && is_float(cast.type)))
    return held.hold(node.output, held.expression(input), held.sole_writer(input));
  if (!is_float(from) && !is_float(cast.type) && from != ElementType::kBool)
    return add_integer_step(held, node, Function::kIdentity);
  // Integers that are floats for now would pass for a plain copy, and skip their rounding.
  if (is_wide_integer(cast.type) && held.expression(input).is_view()) held.view(input);
  if (is_wide_integer(cast.type) || from == ElementType::kBool)
    return held.hold(node.output, held.expression(input));
  if (!converted(held.expression(input), cast.type).fits_a_step()) held.view(input);
  held.hold(node.output, converted(held.expression(input), cast.type));
}

}  // namespace mf

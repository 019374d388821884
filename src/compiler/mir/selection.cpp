// The steps that choose elements by their values.
#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

std::vector<Strided> input_views(ValueMap& held, const Node& node) {
  std::vector<Strided> views;
  views.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) views.push_back(held.view(id));
  return views;
}

// Adds the steps that sort parts of each row, and returns the last, which writes `result`.
MirStep sorting_step(ValueMap& held, const std::string& name, const op::TopK& top, const Strided& keys,
                     Strided result) {
  work::TopK level{.largest = top.largest, .length = keys.shape[1], .span = keys.shape[1]};
  if (const int most = held.mir().plan.target.sorted_span; most != 0)
    level.span = std::bit_ceil(static_cast<unsigned>(std::min<int64_t>(level.length, most)));
  std::vector<Strided> inputs{keys};
  while (level.span < level.length) {
    const Shape shape{keys.shape[0], ceil_div(level.length, level.span), std::min(top.k, level.span)};
    const Strided runs =
        held.mir().add_tensor(name + ".runs", ElementType::kInt32, shape, row_major_order(3));
    held.add({name + ".runs", TensorStep{level}, inputs, runs});
    inputs = {keys, runs};
    level.merged_span = std::exchange(level.span, level.span * work::TopK::kMergedRuns);
  }
  result.insert_axis(1, 1, top.k);
  return {name, TensorStep{level}, inputs, result};
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::TopK& top) {
  const Strided keys = held.view(node.inputs[0]);
  const Strided result = held.new_tensor(node.output, row_major_order(2));
  held.hold(node.output, sorting_step(held, held.graph().value(node.output).name, top, keys, result), result);
}

void mir_step(ValueMap& held, const Node& node, const op::NonZero& non_zero) {
  const Shape& flags = held.graph().value(node.inputs[0]).shape;
  add_step(held, node, work::NonZero{non_zero.shape, flags[0], flags[1]}, input_views(held, node),
           row_major_order(2));
}

void mir_step(ValueMap& held, const Node& node, const op::Suppress& /*suppress*/) {
  std::vector<Strided> inputs = input_views(held, node);
  const Shape shape = inputs[1].shape;
  if (held.mir().plan.target.sorted_span != 0) {
    const std::string name = held.graph().value(node.output).name + ".order";
    const Shape rows{shape[0] * shape[1], shape[2]};
    if (!reshaped(inputs[1], rows)) inputs[1] = held.view_in_order(node.inputs[1], row_major_order(3));
    const Strided order = held.mir().add_tensor(name, ElementType::kInt32, shape, row_major_order(3));
    held.add(sorting_step(held, name, {shape[2]}, reshaped(inputs[1], rows).value(),
                          reshaped(order, rows).value()));
    inputs.push_back(order);
  }
  add_step(held, node, work::Suppress{shape[2]}, std::move(inputs), row_major_order(3));
}

void mir_step(ValueMap& held, const Node& node, const op::Invert& invert) {
  const std::string& name = held.graph().value(node.output).name;
  const Strided targets = held.view(node.inputs[0]);
  const Strided result = held.new_tensor(node.output, row_major_order(1));
  const Strided zero = held.mir().add_constant(
      name, std::make_shared<const Tensor>(Tensor::from_integers({}, {0}, ElementType::kInt32)));
  held.write(name + ".zeros", {{viewed(zero, op::Expand{{invert.extent}})}}, result);
  held.hold(node.output, {name, TensorStep{work::Invert{targets.shape[0]}}, {targets}, result}, result);
}

}  // namespace mf

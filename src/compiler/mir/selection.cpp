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

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::TopK& top) {
  const std::string& name = held.graph().value(node.output).name;
  const Strided keys = held.view(node.inputs[0]);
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
  const Strided result = held.new_tensor(node.output, row_major_order(2));
  Strided one_run = result;
  one_run.insert_axis(1, 1, top.k);
  held.hold(node.output, {name, TensorStep{level}, inputs, one_run}, result);
}

void mir_step(ValueMap& held, const Node& node, const op::NonZero& non_zero) {
  const Shape& flags = held.graph().value(node.inputs[0]).shape;
  add_step(held, node, work::NonZero{non_zero.shape, flags[0], flags[1]}, input_views(held, node),
           row_major_order(2));
}

void mir_step(ValueMap& held, const Node& node, const op::Suppress& /*suppress*/) {
  add_step(held, node, work::Suppress{held.graph().value(node.inputs[0]).shape[1]}, input_views(held, node),
           row_major_order(3));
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

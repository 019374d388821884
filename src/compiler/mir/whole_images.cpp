#include "compiler/mir/blocked.h"

namespace mf {
namespace {

// The kernels take no strides.
Strided dense_view(ValueMap& held, ValueId id) {
  const Strided view = held.view(id);
  const AxisOrder order = row_major_order(view.shape.size());
  return view == laid_out(view.value, view.shape, order) ? view : held.view_in_order(id, order);
}

}  // namespace

void BlockedLowering::add_whole(const Node& node, StepOperation operation) {
  const auto is_image = [&](ValueId id) { return graph_.value(id).kind == ValueKind::kImage; };
  MirStep step{.name = graph_.value(node.output).name, .operation = std::move(operation)};
  for (const ValueId id : node.inputs)
    step.inputs.push_back(is_image(id) || graph_.value(id).kind == ValueKind::kDense ? Strided{value_of(id)}
                                                                                     : dense_view(held_, id));
  if (is_image(node.output)) {
    step.output = {value_of(node.output)};
    mir_.steps.push_back(std::move(step));
  } else {
    const Strided result = step.output =
        held_.new_tensor(node.output, row_major_order(graph_.value(node.output).shape.size()));
    held_.hold(node.output, std::move(step), result);
  }
}

}  // namespace mf

#include <algorithm>

#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

template <class View>
void hold_view(ValueMap& held, const Node& node, const View& view, int writer = -1) {
  Expression expression = held.expression(node.inputs[0]);
  for (Strided& leaf : expression.leaves) leaf = viewed(leaf, view);
  held.hold(node.output, std::move(expression), writer);
}

std::optional<Expression> reshaped(Expression expression, const Shape& shape) {
  for (Strided& leaf : expression.leaves) {
    const std::optional<Strided> view = reshaped(leaf, shape);
    if (!view) return std::nullopt;
    leaf = *view;
  }
  return expression;
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::Reshape& reshape) {
  const ValueId input = node.inputs[0];
  const Expression& source = held.expression(input);
  if (!reshaped(source, reshape.shape))
    held.view_in_order(input, order_for_reshape(source.shape(), reshape.shape, source.order()));
  held.hold(node.output, reshaped(held.expression(input), reshape.shape).value(), held.sole_writer(input));
}

void mir_step(ValueMap& held, const Node& node, const op::Transpose& transpose) {
  hold_view(held, node, transpose, held.sole_writer(node.inputs[0]));
}

void mir_step(ValueMap& held, const Node& node, const op::Slice& slice) { hold_view(held, node, slice); }

// These two see elements many times, so those are computed once beforehand.
void mir_step(ValueMap& held, const Node& node, const op::Expand& expand) {
  held.view(node.inputs[0]);
  hold_view(held, node, expand);
}

void mir_step(ValueMap& held, const Node& node, const op::Windows& windows) {
  held.view(node.inputs[0]);
  hold_view(held, node, windows);
}

// Most of these copies are elided later, by having each part written in its place.
void mir_step(ValueMap& held, const Node& node, const op::Concat& concat) {
  const auto extent = [&](ValueId id) { return held.graph().value(id).shape[concat.axis]; };
  const ValueId largest = std::ranges::max(node.inputs, {}, extent);
  const Strided whole = held.new_tensor(node.output, held.expression(largest).order());
  op::Slice place{concat.axis};
  for (const ValueId part : node.inputs) {
    place.start += std::exchange(place.count, extent(part));
    if (place.count != 0)
      held.write(held.graph().value(node.output).name, held.expression(part), viewed(whole, place));
  }
  held.hold(node.output, {{whole}});
}

void mir_step(ValueMap& held, const Node& node, const op::Gather& gather) {
  if (absorb(held, node, gather)) return;
  const Shape& shape = held.graph().value(node.output).shape;
  Strided data = held.view(node.inputs[0]);
  Strided indices = held.view(node.inputs[1]);
  const work::Gather lookup{data.shape[gather.axis], data.strides[gather.axis]};
  // The result is laid out like the data, with the indices' axes in the place of the one that they replace.
  AxisOrder order = order_of(indices);
  if (!gather.per_element) {
    const AxisOrder within = std::exchange(order, {});
    for (const int axis : order_of(data)) {
      if (axis != gather.axis) order.push_back(axis < gather.axis ? axis : axis + indices.rank() - 1);
      for (size_t i = 0; axis == gather.axis && i < within.size(); ++i) order.push_back(axis + within[i]);
    }
    data.strides.insert(data.strides.erase(data.strides.begin() + gather.axis), indices.rank(), 0);
    indices.strides.insert(indices.strides.begin(), gather.axis, 0);
    indices.strides.resize(shape.size());
  } else {
    data.strides[gather.axis] = 0;
  }
  // The gathered axis becomes a last axis of the data's view, so that the view spans all that may be read.
  data.shape = indices.shape = shape;
  data.insert_axis(data.rank(), lookup.extent, lookup.stride);
  add_step(held, node, lookup, {data, indices}, order);
}

void mir_step(ValueMap& held, const Node& node, const op::Resample& resample) {
  const Strided source = held.view(node.inputs[0]);
  add_step(held, node, work::Resample{resample}, {source}, order_of(source));
}

}  // namespace mf

// How each operator on tensors becomes a view, a part of an expression or of an earlier step, or a new step.
#pragma once

#include "compiler/mir/value_map.h"

namespace mf {

// The node's result and its inputs are not empty, but for the parts of a Concat.

// compiler/mir/moves.cpp
void mir_step(ValueMap& held, const Node& node, const op::Reshape& reshape);
void mir_step(ValueMap& held, const Node& node, const op::Transpose& transpose);
void mir_step(ValueMap& held, const Node& node, const op::Slice& slice);
void mir_step(ValueMap& held, const Node& node, const op::Expand& expand);
void mir_step(ValueMap& held, const Node& node, const op::Windows& windows);
void mir_step(ValueMap& held, const Node& node, const op::Concat& concat);
void mir_step(ValueMap& held, const Node& node, const op::Gather& gather);
void mir_step(ValueMap& held, const Node& node, const op::Resample& resample);

// compiler/mir/maps.cpp
void mir_step(ValueMap& held, const Node& node, const op::Elementwise& elementwise);
void mir_step(ValueMap& held, const Node& node, const op::Cast& cast);

// compiler/mir/contractions.cpp
void mir_step(ValueMap& held, const Node& node, const op::Conv& conv);
void mir_step(ValueMap& held, const Node& node, const op::QuantizedConv& conv);
void mir_step(ValueMap& held, const Node& node, const op::MatMul& product);
void mir_step(ValueMap& held, const Node& node, const op::Attention& attention);
void mir_step(ValueMap& held, const Node& node, const op::Reduce& reduce);
void mir_step(ValueMap& held, const Node& node, const op::Normalize& normalize);

// compiler/mir/selection.cpp
void mir_step(ValueMap& held, const Node& node, const op::TopK& top);
void mir_step(ValueMap& held, const Node& node, const op::NonZero& non_zero);
void mir_step(ValueMap& held, const Node& node, const op::Suppress& suppress);
void mir_step(ValueMap& held, const Node& node, const op::Invert& invert);

// compiler/mir/sampling.cpp
void mir_step(ValueMap& held, const Node& node, const op::RoiAlign& align);
void mir_step(ValueMap& held, const Node& node, const op::DeformedWindows& windows);

// compiler/mir/recurrence.cpp
void mir_step(ValueMap& held, const Node& node, const op::Recurrence& recurrence);

// compiler/mir/epilogues.cpp. Whether the step that wrote one of the node's inputs now does its work too.
bool absorb(ValueMap& held, const Node& node, const op::Elementwise& elementwise);
bool absorb(ValueMap& held, const Node& node, const op::Gather& table);

// Adds a step that writes the node's result as a new tensor in this order.
template <class Work>
void add_step(ValueMap& held, const Node& node, Work work, std::vector<Strided> inputs,
              const AxisOrder& order) {
  const Strided result = held.new_tensor(node.output, order);
  held.hold(node.output,
            {held.graph().value(node.output).name, TensorStep{std::move(work)}, std::move(inputs), result},
            result);
}

}  // namespace mf

// How each operator on tensors becomes a view, a part of an expression or of an earlier step, or a new step.
#pragma once

#include "compiler/drafts/holdings.h"

namespace mf {

// The node's result and its inputs are not empty, but for the parts of a Concat.

// compiler/drafts/moves.cpp
void draft(Holdings& held, const Node& node, const op::Reshape& reshape);
void draft(Holdings& held, const Node& node, const op::Transpose& transpose);
void draft(Holdings& held, const Node& node, const op::Slice& slice);
void draft(Holdings& held, const Node& node, const op::Expand& expand);
void draft(Holdings& held, const Node& node, const op::Windows& windows);
void draft(Holdings& held, const Node& node, const op::Concat& concat);
void draft(Holdings& held, const Node& node, const op::Gather& gather);
void draft(Holdings& held, const Node& node, const op::Resample& resample);

// compiler/drafts/maps.cpp
void draft(Holdings& held, const Node& node, const op::Elementwise& elementwise);
void draft(Holdings& held, const Node& node, const op::Cast& cast);

// compiler/drafts/sums.cpp
void draft(Holdings& held, const Node& node, const op::Conv& conv);
void draft(Holdings& held, const Node& node, const op::QuantizedConv& conv);
void draft(Holdings& held, const Node& node, const op::MatMul& product);
void draft(Holdings& held, const Node& node, const op::Attention& attention);
void draft(Holdings& held, const Node& node, const op::Reduce& reduce);
void draft(Holdings& held, const Node& node, const op::Normalize& normalize);

// compiler/drafts/epilogues.cpp. Whether the step that wrote one of the node's inputs now does its work too.
bool absorb(Holdings& held, const Node& node, const op::Elementwise& elementwise);
bool absorb(Holdings& held, const Node& node, const op::Gather& table);

// Adds a step that writes the node's result as a new tensor in this order.
template <class Work>
void add_step(Holdings& held, const Node& node, Work work, std::vector<Strided> inputs,
              const AxisOrder& order) {
  const Strided result = held.new_tensor(node.output, order);
  held.hold(node.output,
            {held.graph().value(node.output).name, TensorStep{std::move(work)}, std::move(inputs), result},
            result);
}

}  // namespace mf

#include "compiler/passes/rules.h"

#include <algorithm>

#include "compiler/mir/partitions.h"

#include "compiler/affine.h"

namespace mf {
namespace {

bool is_neutral(const Rewriter& rewriter, ValueId id, ValueId other, float neutral) {
  const Value& operand = rewriter.value(id);
  const Shape& shape = rewriter.value(other).shape;
  return operand.constant && broadcast(operand.shape, shape) == shape &&
         std::ranges::all_of(operand.constant->to_floats(), [&](float x) { return x == neutral; });
}

std::optional<ValueId> drop_neutral(const Rewriter& rewriter, const Node& node) {
  const Function function = elementwise_of(&node)->function;
  if (function == Function::kIdentity) return node.inputs[0];
  if (function < Function::kAdd || function > Function::kDiv) return std::nullopt;
  const float neutral = function <= Function::kSub ? 0 : 1;
  if (is_neutral(rewriter, node.inputs[1], node.inputs[0], neutral)) return node.inputs[0];
  const bool commutes = function == Function::kAdd || function == Function::kMul;
  if (commutes && is_neutral(rewriter, node.inputs[0], node.inputs[1], neutral)) return node.inputs[1];
  return std::nullopt;
}

// One value for each channel of feature maps of this shape.
std::optional<std::vector<float>> per_channel(const Value& value, const Shape& maps) {
  const Shape channels{1, maps[1], 1, 1};
  if (!value.constant || value.shape.size() > 4 || broadcast(value.shape, maps) != maps) return std::nullopt;
  Shape shape = value.shape;
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  if (shape != channels && element_count(shape) != 1) return std::nullopt;
  std::vector<float> elements = value.constant->to_floats();
  elements.resize(maps[1], elements[0]);
  return elements;
}

}  // namespace

std::optional<ValueId> drop_identity(Rewriter& rewriter, const Node& node) {
  const ValueId input = node.inputs[0];
  const Value& source = rewriter.value(input);
  if (elementwise_of(&node) != nullptr) return drop_neutral(rewriter, node);
  if (const auto* reshape = std::get_if<op::Reshape>(&node.op)) {
    if (reshape->shape == source.shape) return input;
    if (const Node* before = rewriter.made_by<op::Reshape>(input))
      return rewriter.add(*reshape, before->inputs);
  }
  if (const auto* transpose = std::get_if<op::Transpose>(&node.op)) {
    if (std::ranges::is_sorted(transpose->order)) return input;
    if (const Node* before = rewriter.made_by<op::Transpose>(input)) {
      op::Transpose both;
      for (const int axis : transpose->order)
        both.order.push_back(std::get<op::Transpose>(before->op).order[axis]);
      return rewriter.add(both, before->inputs);
    }
  }
  const auto* expand = std::get_if<op::Expand>(&node.op);
  const auto* cast = std::get_if<op::Cast>(&node.op);
  const auto* slice = std::get_if<op::Slice>(&node.op);
  const bool does_nothing =
      (expand != nullptr && expand->shape == source.shape) ||
      (cast != nullptr && cast->type == source.type) ||
      (slice != nullptr && slice->step == 1 && slice->count == source.shape[slice->axis]) ||
      (std::holds_alternative<op::Concat>(node.op) && node.inputs.size() == 1);
  return does_nothing ? std::optional(input) : std::nullopt;
}

std::optional<ValueId> fold_into_conv(Rewriter& rewriter, const Node& node) {
  if (elementwise_of(&node) == nullptr || node.inputs.size() != 2) return std::nullopt;
  for (const size_t own : {0, 1}) {
    const Node* found = rewriter.made_by<op::Conv>(node.inputs[own]);
    if (found == nullptr || !rewriter.has_one_reader(found->output)) continue;
    const auto constant =
        per_channel(rewriter.value(node.inputs[1 - own]), rewriter.value(found->output).shape);
    const auto affine =
        constant ? as_affine(elementwise_of(&node)->function, own == 0, *constant) : std::nullopt;
    if (!affine) continue;
    const Node conv = *found;
    const Value weights = rewriter.value(conv.inputs[1]);
    std::vector<float> bias = rewriter.value(conv.inputs[2]).constant->to_floats();
    affine->apply(bias);
    return rewriter.add(
        conv.op,
        {conv.inputs[0], rewriter.add_constant(*affine->scaled_weights(weights.constant), weights.name),
         rewriter.add_constant(Tensor::from_floats({std::ssize(bias)}, bias))});
  }
  return std::nullopt;
}

std::optional<ValueId> pad_for_blocked(Rewriter& rewriter, const Node& node) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || std::ranges::max(conv->pad) > 1 || std::ranges::min(conv->pad) == 1)
    return std::nullopt;
  const Shape input = rewriter.value(node.inputs[0]).shape;
  const Shape& weights = rewriter.value(node.inputs[1]).shape;
  // The slices end its partition.
  if (rewriter.target().least_partition_convs > 1) return std::nullopt;
  if (!is_plain_3x3(*conv, weights) || !suits_blocked(rewriter.target(), input, weights)) return std::nullopt;
  ValueId result = rewriter.add(op::Conv{.pad = {1, 1, 1, 1}}, node.inputs);
  for (const int side : {0, 1}) {
    const int64_t count = input[2 + side] - 2 + conv->pad[side] + conv->pad[side + 2];
    result = rewriter.add(op::Slice{2 + side, 1 - conv->pad[side], count}, {result});
  }
  return result;
}

std::optional<ValueId> hoist_over_concat(Rewriter& rewriter, const Node& node) {
  // The views of a channel shuffle, and no more: each is built again for each function that is hoisted.
  constexpr size_t kMostViews = 3;
  // Likewise, each part gets a copy of each function.
  constexpr size_t kMostParts = 16;
  const auto is_scalar = [&](ValueId id) {
    return rewriter.scalar(id) && rewriter.value(id).shape.size() <= 1;
  };
  if (!op::is_elementwise(node.op) || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_scalar))
    return std::nullopt;
  std::vector<op::Operator> views;
  ValueId id = node.inputs[0];
  while (views.size() < kMostViews && rewriter.has_one_reader(id) && !rewriter.value(id).shape.empty() &&
         (rewriter.made_by<op::Reshape>(id) != nullptr || rewriter.made_by<op::Transpose>(id) != nullptr)) {
    views.push_back(rewriter.producer(id)->op);
    id = rewriter.producer(id)->inputs[0];
  }
  const Node* found = rewriter.made_by<op::Concat>(id);
  const auto is_expression = [&](ValueId part) {
    const Node* maker = rewriter.producer(part);
    return maker != nullptr && op::is_elementwise(maker->op) && rewriter.has_one_reader(part);
  };
  if (found == nullptr || found->inputs.size() > kMostParts || !rewriter.has_one_reader(id) ||
      !std::ranges::all_of(found->inputs, is_expression))
    return std::nullopt;
  Node concat = *found;
  for (ValueId& part : concat.inputs) {
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = part;
    part = rewriter.add(node.op, std::move(inputs));
  }
  ValueId result = rewriter.add(concat.op, concat.inputs);
  for (auto view = views.rbegin(); view != views.rend(); ++view) result = rewriter.add(*view, {result});
  return result;
}

}  // namespace mf

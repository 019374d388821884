#include "compiler/mir/blocked.h"

#include "base/error.h"

namespace mf {
namespace {

PlanValue describe(const Value& value) {
  PlanValue result{.name = value.name, .kind = value.kind, .extent = {1, 1}};
  const Shape& shape = value.shape;
  if (value.kind == ValueKind::kTensor || value.kind == ValueKind::kConstant) {
    result.kind = ValueKind::kBlocked;
    result.channels = static_cast<int>(shape[1]);
  }
  if (value.kind == ValueKind::kDense) result.channels = static_cast<int>(shape[0]);
  if (!shape.empty()) result.extent.width = static_cast<int>(shape.back());
  if (shape.size() > 1) result.extent.height = static_cast<int>(shape[shape.size() - 2]);
  return result;
}

bool is_tensor(const Value& value) {
  return value.kind == ValueKind::kTensor || value.kind == ValueKind::kConstant;
}

Strided without_batch(Strided view) {
  view.shape.erase(view.shape.begin());
  view.strides.erase(view.strides.begin());
  return view;
}

}  // namespace

int BlockedLowering::value_of(ValueId id) {
  std::map<ValueId, int>& known = is_tensor(graph_.value(id)) ? blocked_ : values_;
  if (!known.contains(id)) known[id] = mir_.add_value(describe(graph_.value(id)));
  return known[id];
}

int BlockedLowering::operand(ValueId id) {
  if (is_tensor(graph_.value(id)) && !blocked_.contains(id)) {
    mir_.steps.push_back(
        {graph_.value(id).name + ".pack", PackStep{}, {without_batch(held_.view(id))}, {value_of(id)}});
  }
  return value_of(id);
}

std::vector<int> BlockedLowering::operands(const Node& node) {
  std::vector<int> values = node.inputs;
  for (int& value : values) value = operand(value);
  return values;
}

void BlockedLowering::add(const std::string& name, StepOperation operation, const std::vector<int>& inputs,
                          int output) {
  MirStep step{.name = name, .operation = std::move(operation), .output = {output}};
  for (const int input : inputs) step.inputs.push_back({input});
  mir_.steps.push_back(std::move(step));
}

void BlockedLowering::add_image_step(const Node& node, StepOperation operation) {
  const std::vector<int> inputs = operands(node);
  add(graph_.value(node.output).name, std::move(operation), inputs, value_of(node.output));
}

void BlockedLowering::add_partition(std::span<const Node* const> nodes) {
  // No other step may come between a partition's, so what it reads is put in memory first.
  blocked_.clear();
  reads_tensors_ = false;
  std::map<ValueId, bool> is_inner;
  for (const Node* node : nodes) {
    const bool is_conv = std::holds_alternative<op::Conv>(node->op);
    for (const ValueId id : std::span(node->inputs).first(is_conv ? 1 : node->inputs.size())) {
      if (!is_tensor(graph_.value(id)) || is_inner[id]) continue;
      held_.view(id);
      reads_tensors_ = true;
    }
    is_inner[node->output] = true;
  }
  for (const Node* node : nodes) add_node(*node);

  const ValueId id = nodes.back()->output;
  if (!is_tensor(graph_.value(id))) return;
  const Strided result = held_.new_tensor(id, {0, 2, 3, 1});
  held_.hold(id, {graph_.value(id).name + ".unpack", UnpackStep{}, {{value_of(id)}}, without_batch(result)},
             result);
}

void BlockedLowering::add_node(const Node& node) {
  if (std::holds_alternative<op::Conv>(node.op)) {
    add_conv(node);
  } else if (std::holds_alternative<op::Concat>(node.op)) {
    add_concat(node);
  } else if (const auto* resample = std::get_if<op::Resample>(&node.op)) {
    const bool pools = resample->combine == op::Resample::Combine::kMax;
    add_image_step(
        node, RemapStep{.resample = pools ? RemapStep::Resample::kPool : RemapStep::Resample::kUpsample});
  } else if (const auto* image = std::get_if<op::Image>(&node.op)) {
    add_image_operator(node, *image);
  } else {
    add_image_step(node, RemapStep{.relu = true});
  }
}

void BlockedLowering::add_image_operator(const Node& node, const op::Image& image) {
  const ImageTraits traits = image->traits();
  Extent& repair = mir_.plan.repair_extent;
  for (const ValueId id : node.inputs) {
    if (!traits.marks_repairs || graph_.value(id).kind != ValueKind::kImage) continue;
    const int value = value_of(id);
    const Extent extent = mir_.plan.values[value].extent;
    repair = {std::max(repair.width, extent.width), std::max(repair.height, extent.height)};
  }
  if (graph_.value(node.output).kind == ValueKind::kImage) {
    const int value = value_of(node.output);
    mir_.plan.values[value].channels = traits.inner_channels;
  }
  add_image_step(node, image);
}

void BlockedLowering::add_conv(const Node& node) {
  const Value& weights = graph_.value(node.inputs[1]);
  ConvStep step{.fine_channels = static_cast<int>(weights.shape[1]),
                .output_channels = static_cast<int>(weights.shape[0]),
                .weights = held_.stored_weights(weights.constant, ElementType::kFloat32)->to_floats(),
                .bias = graph_.value(node.inputs[2]).constant->to_floats(),
                .has_unbounded_sources = reads_tensors_};
  const int source = operand(node.inputs[0]);
  add(layer_name(weights), std::move(step), {source}, value_of(node.output));
}

// Kernels stack two at a time. Starting from the back leaves a leading upsample free to be fused.
void BlockedLowering::add_concat(const Node& node) {
  std::vector<int> parts = operands(node);
  const std::vector<PlanValue>& values = mir_.plan.values;
  while (parts.size() > 2) {
    const std::vector<int> pair(parts.end() - 2, parts.end());
    PlanValue partial = describe(graph_.value(node.output));
    partial.name += text(".", parts.size() - 2);
    partial.channels = values[pair[0]].channels + values[pair[1]].channels;
    parts.pop_back();
    parts.back() = mir_.add_value(partial);
    add(partial.name, RemapStep{}, pair, parts.back());
  }
  add(graph_.value(node.output).name, RemapStep{}, parts, value_of(node.output));
}

}  // namespace mf

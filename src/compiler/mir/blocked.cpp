#include "compiler/mir/blocked.h"

#include <algorithm>
#include <set>
#include <utility>

namespace mf {
namespace {

using Resample = RemapStep::Resample;

PlanValue describe(const Value& value) {
  PlanValue result{.name = value.name, .kind = value.kind, .extent = {1, 1}};
  const Shape& shape = value.shape;
  if (value.is_tensor()) {
    result.kind = ValueKind::kBlocked;
    result.channels = static_cast<int>(shape[1]);
  }
  if (value.kind == ValueKind::kDense) result.channels = static_cast<int>(shape[0]);
  if (!shape.empty()) result.extent.width = static_cast<int>(shape.back());
  if (shape.size() > 1) result.extent.height = static_cast<int>(shape[shape.size() - 2]);
  return result;
}

Strided without_batch(Strided view) {
  view.erase_axis(0);
  return view;
}

// An image operator that runs whole takes no strides.
Strided dense_view(ValueMap& held, ValueId id) {
  const Strided view = held.view(id);
  const AxisOrder order = row_major_order(view.shape.size());
  return view == laid_out(view.value, view.shape, order) ? view : held.view_in_order(id, order);
}

bool is_remap(const MirStep* step, size_t inputs, Resample resample, bool relu = false) {
  const auto* remap = step != nullptr ? std::get_if<RemapStep>(&step->operation) : nullptr;
  return remap != nullptr && step->inputs.size() == inputs && remap->resample == resample &&
         remap->relu == relu;
}

void move_input_channels_to_front(ConvStep& conv, int count) {
  constexpr int kTaps = 9;
  const auto row = static_cast<ptrdiff_t>(conv.weights.size()) / conv.output_channels;
  for (auto start = conv.weights.begin(); start != conv.weights.end(); start += row) {
    std::rotate(start, start + row - count * kTaps, start + row);
  }
}

// Returns the inputs of `conv`. Where `source` is an upsampling, or stacks one with another part, the
// convolution reads the coarse tensor itself.
std::vector<Strided> absorb_upsampling(const ValueMap& held, ConvStep& conv, const Strided& source) {
  const MirStep* stack = held.writer_of(source);
  std::vector<Strided> parts = is_remap(stack, 2, Resample::kNone) ? stack->inputs : std::vector{source};
  const auto upsampled = std::ranges::find_if(
      parts, [&](const Strided& part) { return is_remap(held.writer_of(part), 1, Resample::kUpsample); });
  if (upsampled == parts.end()) return {source};

  conv.coarse_channels = held.mir().plan.values[upsampled->value].channels;
  conv.fine_channels -= conv.coarse_channels;
  *upsampled = held.writer_of(*upsampled)->inputs[0];
  if (upsampled != parts.begin()) {
    move_input_channels_to_front(conv, conv.coarse_channels);
    std::swap(parts[0], parts[1]);
  }
  return parts;
}

// Whether `conv` now does the work of `follower` too.
bool absorb_follower(ConvStep& conv, const MirStep& follower, const Target& target) {
  if (is_remap(&follower, 1, Resample::kNone, true)) {
    conv.relu = true;  // It commutes with a pooling that was absorbed first.
    return true;
  }
  if (conv.coarse_channels > 0 || conv.pool) return false;
  if (is_remap(&follower, 1, Resample::kPool)) {
    conv.pool = true;
    return true;
  }
  const auto* image = std::get_if<op::Image>(&follower.operation);
  if (image == nullptr || !(*image)->traits().may_be_epilogue || !target.fuses_epilogues) return false;
  conv.epilogue = *image;
  return true;
}

}  // namespace

int BlockedLowering::value_of(ValueId id) {
  std::map<ValueId, int>& known = graph_.value(id).is_tensor() ? blocked_ : values_;
  if (!known.contains(id)) known[id] = mir_.add_value(describe(graph_.value(id)));
  return known[id];
}

Strided BlockedLowering::operand(ValueId id) {
  if (graph_.value(id).is_tensor() && !blocked_.contains(id))
    held_.add({graph_.value(id).name + ".pack", PackStep{}, {without_batch(held_.view(id))}, {value_of(id)}});
  return {value_of(id)};
}

std::vector<Strided> BlockedLowering::operands(const Node& node) {
  std::vector<Strided> values(node.inputs.size());
  std::ranges::transform(node.inputs, values.begin(), [&](ValueId id) { return operand(id); });
  return values;
}

void BlockedLowering::add_step(const Node& node, StepOperation operation) {
  MirStep step{graph_.value(node.output).name, std::move(operation), operands(node), {value_of(node.output)}};
  MirStep* writer = held_.readers(node.inputs[0]).size() == 1 ? held_.writer_of(step.inputs[0]) : nullptr;
  auto* conv = writer != nullptr ? std::get_if<ConvStep>(&writer->operation) : nullptr;
  if (conv != nullptr && absorb_follower(*conv, step, mir_.plan.target)) {
    // The convolution takes the node's place in the order, where all that it now reads is ready.
    writer->inputs.insert(writer->inputs.end(), step.inputs.begin() + 1, step.inputs.end());
    writer->output = step.output;
    step = std::exchange(*writer, {});
  }
  held_.add(std::move(step));
}

void BlockedLowering::add_partition(std::span<const Node* const> nodes) {
  // No other step may come between a partition's, so what it reads is put in memory first.
  blocked_.clear();
  reads_tensors_ = false;
  std::set<ValueId> inner;
  for (const Node* node : nodes) {
    const bool is_conv = std::holds_alternative<op::Conv>(node->op);
    for (const ValueId id : std::span(node->inputs).first(is_conv ? 1 : node->inputs.size())) {
      if (!graph_.value(id).is_tensor() || inner.contains(id)) continue;
      held_.view(id);
      reads_tensors_ = true;
    }
    inner.insert(node->output);
  }
  for (const Node* node : nodes) add_node(*node);

  const ValueId id = nodes.back()->output;
  if (!graph_.value(id).is_tensor()) return;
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
    add_step(node, RemapStep{.resample = pools ? Resample::kPool : Resample::kUpsample});
  } else if (const auto* image = std::get_if<op::Image>(&node.op)) {
    add_image_operator(node, *image);
  } else {
    add_step(node, RemapStep{.relu = true});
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
  add_step(node, image);
}

void BlockedLowering::add_conv(const Node& node) {
  const Value& weights = graph_.value(node.inputs[1]);
  ConvStep step{.fine_channels = static_cast<int>(weights.shape[1]),
                .output_channels = static_cast<int>(weights.shape[0]),
                .weights = held_.stored_weights(weights.constant, ElementType::kFloat32)->to_floats(),
                .bias = graph_.value(node.inputs[2]).constant->to_floats(),
                .has_unbounded_sources = reads_tensors_};
  std::vector<Strided> inputs = absorb_upsampling(held_, step, operand(node.inputs[0]));
  held_.add({layer_name(weights), std::move(step), std::move(inputs), {value_of(node.output)}});
}

// Kernels concatenate two tensors at a time. Starting from the back leaves a leading upsample free to be
// fused.
void BlockedLowering::add_concat(const Node& node) {
  std::vector<Strided> parts = operands(node);
  const std::vector<PlanValue>& values = mir_.plan.values;
  while (parts.size() > 2) {
    const std::vector<Strided> pair(parts.end() - 2, parts.end());
    PlanValue partial = describe(graph_.value(node.output));
    partial.name += text(".", parts.size() - 2);
    partial.channels = values[pair[0].value].channels + values[pair[1].value].channels;
    parts.pop_back();
    parts.back() = {mir_.add_value(partial)};
    held_.add({partial.name, RemapStep{}, pair, parts.back()});
  }
  held_.add({graph_.value(node.output).name, RemapStep{}, parts, {value_of(node.output)}});
}

void BlockedLowering::add_whole(const Node& node, StepOperation operation) {
  const auto is_image = [&](ValueId id) { return graph_.value(id).kind == ValueKind::kImage; };
  MirStep step{.name = graph_.value(node.output).name, .operation = std::move(operation)};
  for (const ValueId id : node.inputs)
    step.inputs.push_back(is_image(id) || graph_.value(id).kind == ValueKind::kDense ? Strided{value_of(id)}
                                                                                     : dense_view(held_, id));
  if (is_image(node.output)) {
    step.output = {value_of(node.output)};
    held_.add(std::move(step));
  } else {
    const Strided result = step.output =
        held_.new_tensor(node.output, row_major_order(graph_.value(node.output).shape.size()));
    held_.hold(node.output, std::move(step), result);
  }
}

}  // namespace mf

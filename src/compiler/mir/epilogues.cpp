// Fuses a node into the step that wrote its input, as that step's epilogue, whatever views lie between the
// two.
#include <algorithm>
#include <cstring>

#include "compiler/affine.h"
#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

using Residual = work::Epilogue::Residual;

bool is_activation(Function function) {
  return function == Function::kTanh || function == Function::kSigmoid ||
         (function >= Function::kClip && function <= Function::kGeluTanh && function != Function::kElu);
}

work::Epilogue* epilogue_of(MirStep& step) {
  if (auto* conv = step.work<work::Conv>()) return &conv->epilogue;
  auto* product = step.work<work::MatMul>();
  return product != nullptr ? &product->epilogue : nullptr;
}

// The node's other operand, as the step that wrote operand `own` would see it.
std::optional<Strided> other_operand(ValueMap& held, const Node& node, size_t own, const Strided& output) {
  const Strided mine = held.view(node.inputs[own]);
  return carried_over(output, mine, viewed(held.view(node.inputs[1 - own]), op::Expand{mine.shape}));
}

// A constant that changes only along the step's last axis.
std::optional<Affine> channel_affine(ValueMap& held, const Node& node, size_t own, const Strided& output) {
  const auto& constant = held.graph().value(node.inputs[1 - own]).constant;
  if (!constant) return std::nullopt;
  const std::optional<Strided> view = other_operand(held, node, own, output);
  if (!view || view->distinct_elements() != (view->strides.back() != 0 ? view->shape.back() : 1))
    return std::nullopt;
  const Tensor& source = *held.mir().plan.values[view->value].constant;
  return as_affine(
      std::get<op::Elementwise>(node.op).function, own == 0,
      source.gathered({view->shape.back()}, {&view->strides.back(), 1}, view->offset).to_floats());
}

bool absorb_affine(ValueMap& held, const Node& node, size_t own, MirStep& step) {
  auto* conv = step.work<work::Conv>();
  auto* normalize = step.work<work::Normalize>();
  const bool is_linear = conv != nullptr && conv->epilogue.activation.function == Function::kIdentity &&
                         conv->epilogue.residual == Residual::kNone;
  if (!is_linear && normalize == nullptr) return false;
  const std::optional<Affine> affine = channel_affine(held, node, own, step.output);
  if (!affine) return false;
  if (is_linear) {
    conv->filter.weights = affine->scaled_weights(conv->filter.weights);
    affine->apply(conv->bias);
    return true;
  }
  normalize->scale.resize(affine->scale.size(), 1);
  normalize->bias.resize(affine->scale.size());
  std::ranges::transform(normalize->scale, affine->scale, normalize->scale.begin(), std::multiplies());
  affine->apply(normalize->bias);
  return true;
}

bool absorb_residual(ValueMap& held, const Node& node, size_t own, int writer) {
  const work::Epilogue* before = epilogue_of(held.mir().steps[writer]);
  // Written out to be added, an expression would cost as much as the step that the two can share.
  if (before == nullptr || before->residual != Residual::kNone ||
      !held.expression(node.inputs[1 - own]).is_view())
    return false;
  const Strided output = held.mir().steps[writer].output;
  const std::optional<Strided> residual = other_operand(held, node, own, output);
  if (!residual || !residual->has_unit_stride(residual->rank() - 1)) return false;
  MirStep& step = held.mir().steps[writer];
  work::Epilogue& epilogue = *epilogue_of(step);
  epilogue.residual = epilogue.activation.function == Function::kIdentity ? Residual::kBeforeActivation
                                                                          : Residual::kAfterActivation;
  step.inputs.push_back(*residual);
  return true;
}

// The step takes the node's place in the order, where all that it now reads is ready.
void hand_over(ValueMap& held, const Node& node, ValueId input) {
  MirStep step = std::exchange(held.mir().steps[held.sole_writer(input)], {});
  held.mir().plan.values[step.output.value].type = held.storage_type(node.output);
  held.hold(node.output, std::move(step), held.expression(input).leaves[0]);
}

}  // namespace

bool absorb(ValueMap& held, const Node& node, const op::Elementwise& elementwise) {
  const Function function = elementwise.function;
  if (node.inputs.size() > 2) return false;
  // Of two contractions that are added, the later one takes the earlier as its residual.
  std::vector<size_t> candidates{0};
  if (node.inputs.size() == 2)
    candidates.insert(
        candidates.begin() + (held.sole_writer(node.inputs[1]) > held.sole_writer(node.inputs[0]) ? 0 : 1),
        1);
  for (const size_t own : candidates) {
    const ValueId input = node.inputs[own];
    const int writer = held.sole_writer(input);
    if (writer < 0 || held.graph().value(input).shape != held.graph().value(node.output).shape) continue;
    work::Epilogue* epilogue = epilogue_of(held.mir().steps[writer]);
    if (is_activation(function) && epilogue != nullptr &&
        epilogue->activation.function == Function::kIdentity) {
      epilogue->activation = elementwise;
    } else if (node.inputs.size() != 2 ||
               (!absorb_affine(held, node, own, held.mir().steps[writer]) &&
                (function != Function::kAdd || !absorb_residual(held, node, own, writer)))) {
      continue;
    }
    hand_over(held, node, input);
    return true;
  }
  return false;
}

bool absorb(ValueMap& held, const Node& node, const op::Gather& table) {
  const Value& entries = held.graph().value(node.inputs[0]);
  const int writer = held.sole_writer(node.inputs[1]);
  auto* conv = writer >= 0 ? held.mir().steps[writer].work<work::QuantizedConv>() : nullptr;
  if (conv == nullptr || !conv->rescale || !conv->tables.empty() || table.per_element || !entries.constant ||
      entries.shape != Shape{256} || !is_quantized(entries.type)) {
    return false;
  }
  // A negative index counts from the end, so either type of byte is its own index.
  std::memcpy(conv->tables.emplace_back().data(), entries.constant->bytes.data(),
              entries.constant->bytes.size());
  conv->table_of.resize(conv->bias.size());
  hand_over(held, node, node.inputs[1]);
  return true;
}

}  // namespace mf

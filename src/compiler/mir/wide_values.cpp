#include "compiler/mir/value_map.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

namespace mf {
namespace {

bool sums_or_compares(const op::Operator& op) {
  const auto* resample = std::get_if<op::Resample>(&op);
  return std::holds_alternative<op::Reduce>(op) ||
         (resample != nullptr && resample->combine == op::Resample::Combine::kSum);
}

bool only_moves(const op::Operator& op) { return op::is_view(op) || std::holds_alternative<op::Concat>(op); }

// Statistics overflow in fp16 and coordinates lose whole pixels. What is made from them alone stays fp32 too.
std::vector<bool> find_statistics_and_coordinates(const Graph& graph) {
  std::vector<bool> is_wide;
  is_wide.reserve(graph.values().size());
  for (const Value& value : graph.values()) is_wide.push_back(value.keeps_precision);
  for (const Node& node : graph.nodes()) {
    const bool inherits = only_moves(node.op) || op::is_elementwise(node.op) ||
                          op::is_one_of<op::Gather, op::Resample>(node.op);
    // Rows that are looked up in a table of weights are no coordinates, whatever their indices are.
    const bool is_lookup = std::holds_alternative<op::Gather>(node.op) && !is_wide[node.inputs[0]];
    const bool has_wide_sources = !is_lookup && std::ranges::all_of(node.inputs, [&](ValueId id) {
      const Value& source = graph.value(id);
      return is_wide[id] || source.constant || is_wide_integer(source.type);
    });
    if (std::holds_alternative<op::Reduce>(node.op) || (inherits && has_wide_sources))
      is_wide[node.output] = true;
  }
  return is_wide;
}

// The values that lie within [-1, 1] whatever the input, as gates do.
std::vector<bool> find_gates(const Graph& graph) {
  constexpr std::array kBounded{Function::kSigmoid, Function::kHardSigmoid, Function::kTanh};
  std::vector<bool> is_gate(graph.values().size());
  for (const Node& node : graph.nodes()) {
    if (const auto* elementwise = std::get_if<op::Elementwise>(&node.op))
      is_gate[node.output] = std::ranges::count(kBounded, elementwise->function) != 0;
    else
      is_gate[node.output] = op::is_view(node.op) && is_gate[node.inputs[0]];
  }
  return is_gate;
}

// Squares, and all that is linear in them: the local statistics of SSIM, a structure tensor or a divisive
// norm, which convolutions gather. A product of two values is among them if both are squared too.
std::vector<bool> find_second_moments(const Graph& graph) {
  const auto function_of = [](const Node& node) {
    const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
    return elementwise != nullptr ? std::optional(elementwise->function) : std::nullopt;
  };
  const auto varies = [&](ValueId id) { return !graph.value(id).constant; };
  const auto is_power = [&](const Node& node) {
    if (function_of(node) == Function::kMul) return node.inputs[0] == node.inputs[1];
    return function_of(node) == Function::kPow && !varies(node.inputs[1]) &&
           std::ranges::any_of(graph.value(node.inputs[1]).constant->to_floats(),
                               [](float exponent) { return exponent > 1; });
  };
  std::vector<bool> is_squared(graph.values().size());
  for (const Node& node : graph.nodes()) {
    if (is_power(node)) is_squared[node.inputs[0]] = true;
  }
  std::vector<bool> is_moment(graph.values().size());
  for (const Node& node : graph.nodes()) {
    const std::optional<Function> function = function_of(node);
    const bool is_product = function == Function::kMul;
    const bool is_linear = only_moves(node.op) ||
                           op::is_one_of<op::Conv, op::MatMul, op::Resample>(node.op) || is_product ||
                           function == Function::kDiv || function == Function::kAdd ||
                           function == Function::kSub || function == Function::kAffine;
    is_moment[node.output] =
        is_power(node) || (is_product && is_squared[node.inputs[0]] && is_squared[node.inputs[1]]) ||
        (is_linear && std::ranges::any_of(node.inputs, varies) &&
         std::ranges::all_of(node.inputs, [&](ValueId id) { return is_moment[id] || !varies(id); }));
  }
  return is_moment;
}

// How far a result can lie beyond its operands: by a constant factor, or by a power. Residual sums and gated
// products count as no growth, since networks store many of them and fp32 would slow those down.
enum class Growth { kNone, kLinear, kSteep };

Growth growth_of(const Graph& graph, const Node& node, const std::vector<bool>& is_gate) {
  const auto varies = [&](ValueId id) { return !graph.value(id).constant; };
  if (std::holds_alternative<op::MatMul>(node.op))
    return std::ranges::all_of(node.inputs, varies) ? Growth::kSteep : Growth::kNone;
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  switch (elementwise != nullptr ? elementwise->function : Function::kIdentity) {
    case Function::kExp:
    case Function::kExpm1:
    case Function::kSinh:
    case Function::kCosh:
    case Function::kPow:
    case Function::kReciprocal: return Growth::kSteep;
    case Function::kMul:
      if (is_gate[node.inputs[0]] || is_gate[node.inputs[1]]) return Growth::kNone;
      return std::ranges::all_of(node.inputs, varies) ? Growth::kSteep : Growth::kLinear;
    case Function::kDiv: return varies(node.inputs[1]) ? Growth::kSteep : Growth::kLinear;
    case Function::kAffine: return Growth::kLinear;
    default: return Growth::kNone;
  }
}

// What a value's readers are, behind any views and concatenations. A layer is any other reader, or the
// caller.
enum class Readers { kSums, kFormulas, kLayers };

std::vector<Readers> classify_readers(const Graph& graph,
                                      const std::vector<std::vector<const Node*>>& readers) {
  std::vector<Readers> kinds(readers.size(), Readers::kSums);
  const auto kind_of = [&](const Node* reader) {
    if (reader == nullptr) return Readers::kLayers;
    if (only_moves(reader->op)) return kinds[reader->output];
    if (sums_or_compares(reader->op)) return Readers::kSums;
    return op::is_elementwise(reader->op) ? Readers::kFormulas : Readers::kLayers;
  };
  for (const Node& node : std::views::reverse(graph.nodes())) {
    for (const Node* reader : readers[node.output])
      kinds[node.output] = std::max(kinds[node.output], kind_of(reader));
  }
  return kinds;
}

}  // namespace

// The middle of a formula that is written out, such as a norm's squares or a softmax's exponentials,
// overflows fp16 where its result does not. Most such values are never stored, so their type costs nothing.
std::vector<bool> find_wide_values(const Graph& graph, const std::vector<std::vector<const Node*>>& readers) {
  std::vector<bool> is_wide = find_statistics_and_coordinates(graph);
  const std::vector<Readers> kinds = classify_readers(graph, readers);
  const std::vector<bool> is_gate = find_gates(graph);
  const std::vector<bool> is_moment = find_second_moments(graph);
  std::vector<Growth> growths(is_wide.size(), Growth::kNone);
  for (const Node& node : graph.nodes()) {
    const ValueId id = node.output;
    if (kinds[id] == Readers::kLayers && !is_moment[id]) continue;
    growths[id] = is_moment[id] ? Growth::kSteep : growth_of(graph, node, is_gate);
    for (const ValueId input : node.inputs) growths[id] = std::max(growths[id], growths[input]);
    if (growths[id] == Growth::kSteep || (growths[id] == Growth::kLinear && kinds[id] == Readers::kSums))
      is_wide[id] = true;
  }
  return is_wide;
}

}  // namespace mf

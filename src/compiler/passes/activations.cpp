// Exporters write GELU and its like in many orders and with many constants. Rather than match each, this
// evaluates a small formula of one tensor, and compares it with the activations that could be meant.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/passes/rules.h"
#include "ir/reference.h"

namespace mf {
namespace {

// The tanh form of GELU has the most: nine.
constexpr size_t kMostNodes = 10;

bool is_arithmetic(Function function) {
  return (function >= Function::kAdd && function <= Function::kDiv) || function == Function::kPow ||
         function == Function::kAffine;
}

// Around one of these functions and nothing but arithmetic, agreeing at the samples means agreeing
// everywhere.
std::vector<Function> candidates_around(Function function) {
  switch (function) {
    case Function::kErf: return {Function::kGelu};
    case Function::kTanh: return {Function::kGeluTanh};
    case Function::kSigmoid: return {Function::kSilu};
    case Function::kClip:
    case Function::kHardSigmoid: return {Function::kHardSwish, Function::kHardSigmoid};
    default: return {};
  }
}

// `nodes` has the last first.
double evaluate(const Rewriter& rewriter, const std::vector<const Node*>& nodes, ValueId root, double x) {
  std::map<ValueId, double> known{{root, x}};
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    std::array<double, 2> operands{};
    for (size_t i = 0; i < (*node)->inputs.size(); ++i) {
      const std::optional<float> constant = rewriter.scalar((*node)->inputs[i]);
      operands.at(i) = constant ? *constant : known.at((*node)->inputs[i]);
    }
    x = known[(*node)->output] = reference::apply(*elementwise_of(*node), operands[0], operands[1]);
  }
  return x;
}

bool agrees(const Rewriter& rewriter, const std::vector<const Node*>& nodes, ValueId root,
            const op::Elementwise& activation) {
  // The formula's constants are rounded to the tensor's type, and often written with five digits.
  const double tolerance = rewriter.value(root).type == ElementType::kFloat16 ? 1e-3 : 3e-6;
  constexpr std::array kSamples{0.01, 0.3, 0.7, 1.1, 1.9, 2.6, 2.99, 3.01, 4.3, 7.0, 100.0, 1e9};
  return std::ranges::all_of(kSamples, [&](double sample) {
    return std::ranges::all_of(std::array{sample, -sample}, [&](double x) {
      const double scale = activation.function == Function::kHardSigmoid ? 1 : sample;
      return std::abs(evaluate(rewriter, nodes, root, x) - reference::apply(activation, x)) <=
             tolerance * scale;
    });
  });
}

}  // namespace

std::optional<ValueId> recognise_activation(Rewriter& rewriter, const Node& node) {
  if (!applies(&node, Function::kMul) && !applies(&node, Function::kDiv)) return std::nullopt;
  std::vector<const Node*> nodes;
  std::set<ValueId> unexplained;
  std::vector<Function> candidates;
  for (const Node* next = &node; elementwise_of(next) != nullptr && nodes.size() < kMostNodes;) {
    const Function function = elementwise_of(next)->function;
    if (!is_arithmetic(function)) {
      if (!candidates.empty()) break;
      candidates = candidates_around(function);
      if (candidates.empty()) break;
    }
    nodes.push_back(next);
    unexplained.erase(next->output);
    for (const ValueId id : next->inputs) {
      if (!rewriter.scalar(id)) unexplained.insert(id);
    }
    if (unexplained.empty()) break;
    const ValueId latest = *unexplained.rbegin();
    const Value& root = rewriter.value(latest);
    if (!is_float(root.type) ||
        broadcast(rewriter.value(node.inputs[0]).shape, rewriter.value(node.inputs[1]).shape) != root.shape)
      break;
    for (size_t i = 0; unexplained.size() == 1 && i < candidates.size(); ++i) {
      const bool has_slope = candidates[i] == Function::kHardSigmoid;
      const op::Elementwise activation{candidates[i], has_slope ? 1 / 6.0F : 0, has_slope ? 0.5F : 0};
      if (agrees(rewriter, nodes, latest, activation)) return rewriter.add(activation, {latest});
    }
    next = rewriter.producer(latest);
  }
  return std::nullopt;
}

}  // namespace mf

// Layer norm and RMS norm as exporters write them before opset 17:  d / sqrt(mean(d^2) + epsilon).
#include <cmath>

#include "compiler/passes/rules.h"

namespace mf {
namespace {

struct Mean {
  ValueId source = -1;
  int axis = 0;
};

// Along one axis, which is kept. Views that drop it and bring it back have cancelled by now.
std::optional<Mean> as_mean(const Rewriter& rewriter, ValueId id) {
  const Node* node = rewriter.made_by<op::Reduce>(id);
  if (node == nullptr) return std::nullopt;
  const auto& reduce = std::get<op::Reduce>(node->op);
  if (reduce.kind != op::Reduce::Kind::kSum || reduce.axes.size() != 1) return std::nullopt;
  const auto count = static_cast<float>(rewriter.value(node->inputs[0]).shape[reduce.axes[0]]);
  if (!(std::abs(reduce.scale * count - 1) < 1e-6F)) return std::nullopt;
  return Mean{node->inputs[0], reduce.axes[0]};
}

bool is_square_of(const Rewriter& rewriter, ValueId id, ValueId base) {
  const Node* node = rewriter.producer(id);
  if (applies(node, Function::kMul)) return node->inputs == std::vector{base, base};
  return applies(node, Function::kPow) && node->inputs[0] == base && rewriter.scalar(node->inputs[1]) == 2;
}

// What is under the root in `id`, which is the root itself or, with `inverted`, one over it; or -1.
ValueId radicand(const Rewriter& rewriter, ValueId id, bool inverted) {
  const Node* node = rewriter.producer(id);
  if (applies(node, Function::kPow) && rewriter.scalar(node->inputs[1]) == (inverted ? -0.5F : 0.5F))
    return node->inputs[0];
  if (!inverted) return applies(node, Function::kSqrt) ? node->inputs[0] : -1;
  const bool inverts = applies(node, Function::kReciprocal) ||
                       (applies(node, Function::kDiv) && rewriter.scalar(node->inputs[0]) == 1);
  return inverts ? radicand(rewriter, node->inputs.back(), false) : -1;
}

std::optional<ValueId> match(Rewriter& rewriter, ValueId deviation, ValueId factor, bool inverted) {
  const ValueId under = radicand(rewriter, factor, inverted);
  const Node* sum = under >= 0 ? rewriter.made_by(under, Function::kAdd) : nullptr;
  if (sum == nullptr || rewriter.value(factor).shape.size() != rewriter.value(deviation).shape.size())
    return std::nullopt;
  const size_t constant = rewriter.scalar(sum->inputs[0]) ? 0 : 1;
  const std::optional<float> epsilon = rewriter.scalar(sum->inputs[constant]);
  const std::optional<Mean> variance = as_mean(rewriter, sum->inputs[1 - constant]);
  if (!epsilon || !variance || !is_square_of(rewriter, variance->source, deviation)) return std::nullopt;

  op::Normalize norm{op::Normalize::Kind::kRootMeanSquare, variance->axis, *epsilon};
  if (const Node* difference = rewriter.made_by(deviation, Function::kSub)) {
    const std::optional<Mean> mean = as_mean(rewriter, difference->inputs[1]);
    if (mean && mean->source == difference->inputs[0] && mean->axis == norm.axis) {
      norm.kind = op::Normalize::Kind::kStandardize;
      deviation = mean->source;
    }
  }
  return rewriter.add(norm, {deviation});
}

}  // namespace

std::optional<ValueId> recognise_norm(Rewriter& rewriter, const Node& node) {
  if (applies(&node, Function::kDiv)) return match(rewriter, node.inputs[0], node.inputs[1], false);
  if (!applies(&node, Function::kMul)) return std::nullopt;
  const std::optional<ValueId> result = match(rewriter, node.inputs[0], node.inputs[1], true);
  return result ? result : match(rewriter, node.inputs[1], node.inputs[0], true);
}

}  // namespace mf

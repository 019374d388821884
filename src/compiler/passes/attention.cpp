// Attention as exporters write it: a product, scales, biases and masks, a softmax and another product, with
// reshapes and casts anywhere between.
#include <algorithm>
#include <cmath>

#include "compiler/passes/rules.h"
#include "ir/strided.h"

namespace mf {
namespace {

// More than any exporter puts between the product and the softmax; it bounds the search.
constexpr int kMostSteps = 12;

Shape with_last(Shape shape, size_t dropped, const Shape& last) {
  shape.resize(shape.size() - dropped);
  shape.insert(shape.end(), last.begin(), last.end());
  return shape;
}

ValueId skip_views(const Rewriter& rewriter, ValueId id) {
  const auto is_skipped = [&](const Node* node) {
    return node != nullptr &&
           (std::holds_alternative<op::Reshape>(node->op) ||
            (std::holds_alternative<op::Cast>(node->op) && is_float(rewriter.value(node->inputs[0]).type)));
  };
  while (is_float(rewriter.value(id).type) && is_skipped(rewriter.producer(id)))
    id = rewriter.producer(id)->inputs[0];
  return id;
}

// Takes constant factors off a value and into `scale`.
ValueId skip_scales(const Rewriter& rewriter, ValueId id, float& scale) {
  for (;;) {
    const Node* node = rewriter.producer(id);
    const bool multiplies = applies(node, Function::kMul);
    if (!multiplies && !applies(node, Function::kDiv)) return id;
    const size_t constant = multiplies && rewriter.scalar(node->inputs[0]) ? 0 : 1;
    const std::optional<float> factor = rewriter.scalar(node->inputs[constant]);
    if (!factor || !std::isnormal(*factor) ||
        rewriter.value(node->inputs[1 - constant]).shape != rewriter.value(id).shape)
      return id;
    scale = multiplies ? scale * *factor : scale / *factor;
    id = node->inputs[1 - constant];
  }
}

// Added to the scores while they had the shape `at`. A mask keeps the scores where it equals `keeps`.
struct Term {
  ValueId value = -1;
  Shape at;
  float scale = 1;
  std::optional<float> masked_to;
  bool keeps = true;
};

struct Scores {
  Node product;
  float scale = 1;
  std::vector<Term> terms;
};

std::optional<Scores> trace_scores(const Rewriter& rewriter, ValueId id, Scores found, int steps) {
  id = skip_views(rewriter, id);
  if (steps == 0 || !rewriter.has_one_reader(id)) return std::nullopt;
  if (const ValueId unscaled = skip_scales(rewriter, id, found.scale); unscaled != id)
    return trace_scores(rewriter, unscaled, std::move(found), steps - 1);
  const Node* node = rewriter.producer(id);
  if (rewriter.made_by<op::MatMul>(id) != nullptr) {
    found.product = *node;
    return found;
  }
  const bool masks = applies(node, Function::kWhere);
  if (!masks && !applies(node, Function::kAdd)) return std::nullopt;
  const Shape& shape = rewriter.value(id).shape;
  for (const size_t side : {0, 1}) {
    const ValueId scores = node->inputs[side + (masks ? 1 : 0)];
    Term term{node->inputs[masks ? 0 : 1 - side], shape, found.scale};
    if (masks) {
      term.masked_to = rewriter.scalar(node->inputs[2 - side]);
      term.keeps = side == 0;
      // Kernels tell a mask from a bias by how low it is.
      const bool is_low = term.masked_to && *term.masked_to * found.scale < op::Attention::kMaskingBias;
      if (!is_low || !found.terms.empty()) continue;
    }
    if (rewriter.value(scores).shape != shape) continue;
    Scores further = found;
    further.terms.push_back(term);
    if (auto result = trace_scores(rewriter, scores, std::move(further), steps - 1)) return result;
  }
  return std::nullopt;
}

// PyTorch turns weights that are NaN into zeros, for the sake of rows that are all masked.
ValueId skip_nan_guard(const Rewriter& rewriter, ValueId id) {
  const Node* guard = rewriter.made_by(id, Function::kWhere);
  const Node* test = guard != nullptr ? rewriter.made_by(guard->inputs[0], Function::kIsNan) : nullptr;
  return test != nullptr && test->inputs[0] == guard->inputs[2] && rewriter.scalar(guard->inputs[1]) == 0
             ? guard->inputs[2]
             : id;
}

ValueId seen_as(Rewriter& rewriter, ValueId id, const Shape& broadcast, const Shape& shape) {
  return broadcast == shape ? id
                            : rewriter.add(op::Reshape{shape}, {rewriter.add(op::Expand{broadcast}, {id})});
}

ValueId add_bias(Rewriter& rewriter, const std::vector<Term>& terms, const Shape& scores) {
  const auto constant = [&](float value) { return rewriter.add_constant(Tensor::from_floats({}, {value})); };
  // Terms that were added at one shape are summed there, where split_attention_bias can tell them apart.
  const bool are_alike = std::ranges::count(terms, terms[0].at, &Term::at) == std::ssize(terms);
  ValueId sum = -1;
  const auto placed = [&](ValueId id, const Term& term) {
    return are_alike ? id : seen_as(rewriter, id, term.at, scores);
  };
  for (const Term& term : terms) {
    if (term.masked_to) continue;
    const ValueId bias = placed(rewriter.add(op::Elementwise{Function::kMul},
                                             {rewriter.add(op::Cast{}, {term.value}), constant(term.scale)}),
                                term);
    sum = sum < 0 ? bias : rewriter.add(op::Elementwise{Function::kAdd}, {sum, bias});
  }
  // A mask is the outermost term. It replaces the others, since adding two very low values would overflow.
  if (const Term& mask = terms[0]; mask.masked_to) {
    const ValueId kept = sum < 0 ? constant(0) : sum;
    const ValueId masked = constant(*mask.masked_to * mask.scale);
    sum = rewriter.add(op::Elementwise{Function::kWhere},
                       {placed(mask.value, mask), mask.keeps ? kept : masked, mask.keeps ? masked : kept});
  }
  return are_alike ? seen_as(rewriter, sum, terms[0].at, scores) : sum;
}

}  // namespace

std::optional<ValueId> recognise_attention(Rewriter& rewriter, const Node& node) {
  if (!std::holds_alternative<op::MatMul>(node.op)) return std::nullopt;
  const ValueId guarded = skip_views(rewriter, node.inputs[0]);
  const ValueId unguarded = skip_nan_guard(rewriter, guarded);
  const Node* softmax = rewriter.made_by<op::Normalize>(skip_views(rewriter, unguarded));
  if (softmax == nullptr) return std::nullopt;
  const auto& normalize = std::get<op::Normalize>(softmax->op);
  const Shape weights = rewriter.value(node.inputs[0]).shape;
  const Shape& rows = rewriter.value(softmax->output).shape;
  if (normalize.kind != op::Normalize::Kind::kSoftmax || normalize.axis + 1 != std::ssize(rows) ||
      rows.back() != weights.back() || element_count(weights) == 0) {
    return std::nullopt;
  }
  std::optional<Scores> found = trace_scores(rewriter, softmax->inputs[0], {}, kMostSteps);
  if (!found) return std::nullopt;
  const Shape product = rewriter.value(found->product.output).shape;
  const Shape matrix(weights.end() - 2, weights.end());
  const Shape values = rewriter.value(node.inputs[1]).shape;
  const Shape batch = with_last(weights, 2, {});
  const int64_t depth = rewriter.value(found->product.inputs[0]).shape.back();
  if (!std::equal(matrix.begin(), matrix.end(), product.end() - 2) || depth == 0 ||
      broadcast(batch, with_last(values, 2, {})) != batch) {
    return std::nullopt;
  }

  // Where the heads were unfolded to add a mask, attending in that shape keeps the mask small.
  Shape scores = weights;
  for (const Term& term : found->terms) {
    if (term.at.size() >= 2 && std::equal(matrix.begin(), matrix.end(), term.at.end() - 2)) scores = term.at;
  }
  const auto operand = [&](ValueId id, const Shape& from, const Shape& own) {
    return seen_as(rewriter, id, with_last(from, 2, own), with_last(scores, 2, own));
  };
  const ValueId queries = skip_scales(rewriter, found->product.inputs[0], found->scale);
  ValueId keys = skip_scales(rewriter, found->product.inputs[1], found->scale);
  AxisOrder swapped = row_major_order(rewriter.value(keys).shape.size());
  std::swap(swapped.back(), swapped.end()[-2]);
  keys = skip_scales(rewriter, rewriter.add(op::Transpose{swapped}, {keys}), found->scale);
  // The queries give the result its type, and its leading axes where the others are broadcast.
  const ElementType type = rewriter.value(node.inputs[0]).type;
  std::vector<ValueId> inputs{rewriter.add(op::Expand{with_last(scores, 1, {depth})},
                                           {operand(queries, product, {matrix[0], depth})}),
                              operand(keys, product, {matrix[1], depth}),
                              operand(node.inputs[1], weights, {matrix[1], values.back()})};
  if (!found->terms.empty()) inputs.push_back(add_bias(rewriter, found->terms, scores));
  const op::Attention attention{.scale = found->scale,
                                .bias_masks = !found->terms.empty() && found->terms[0].masked_to.has_value(),
                                .zeroes_nan = unguarded != guarded};
  const ValueId result = rewriter.add(attention, std::move(inputs));
  return rewriter.add(op::Cast{type},
                      {rewriter.add(op::Reshape{with_last(weights, 1, {values.back()})}, {result})});
}

// As in SAM, where one term goes by the key's row and one by its column.
std::optional<ValueId> split_attention_bias(Rewriter& rewriter, const Node& node) {
  const auto* attention = std::get_if<op::Attention>(&node.op);
  if (attention == nullptr || attention->bias_run != 0 || attention->bias_masks || node.inputs.size() != 4)
    return std::nullopt;
  const Shape bias = rewriter.value(node.inputs[3]).shape;
  const Node* found = rewriter.made_by(skip_views(rewriter, node.inputs[3]), Function::kAdd);
  if (found == nullptr || bias.size() < 2 || bias.size() >= kMaxRank || element_count(bias) == 0 ||
      bias.back() != rewriter.value(node.inputs[1]).shape.end()[-2]) {
    return std::nullopt;
  }
  const std::vector<ValueId> terms = found->inputs;
  const Shape sum = rewriter.value(found->output).shape;
  const bool is_unfolded = sum.size() >= 2 && sum != bias && sum.end()[-2] * sum.back() == bias.back();
  const auto is_small = [&](ValueId id) {
    return element_count(rewriter.value(id).shape) < element_count(sum);
  };
  if ((!is_unfolded && sum != bias) || !std::ranges::any_of(terms, is_small)) return std::nullopt;

  std::vector<ValueId> inputs(node.inputs.begin(), node.inputs.end() - 1);
  for (const ValueId term : terms) {
    Shape own = rewriter.value(term).shape;
    own.insert(own.begin(), sum.size() - own.size(), 1);
    const Shape runs{is_unfolded ? own.end()[-2] : 1, own.back()};
    inputs.push_back(is_unfolded ? seen_as(rewriter, term, with_last(sum, 2, runs), with_last(bias, 1, runs))
                                 : rewriter.add(op::Reshape{with_last(own, 1, runs)}, {term}));
  }
  op::Attention split = *attention;
  split.bias_run = sum.back();
  return rewriter.add(split, std::move(inputs));
}

}  // namespace mf

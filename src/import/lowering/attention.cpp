// Attention and RotaryEmbedding.
#include <cmath>

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

// [batch, length, heads * size] -> [batch, heads, length, size]
ValueId split_heads(Emitter& g, const NodeReader& node, ValueId x, const char* key) {
  if (g.rank(x) == 4) return x;
  const int64_t heads = node.sizes(key, 1, 1, {})[0];
  const Shape shape = g.shape(x);
  require(shape[2] % heads == 0, shape[2], " channels do not make ", heads, " heads");
  return g.transpose(g.reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

ValueId merge_heads(Emitter& g, ValueId x) {
  const Shape shape = g.shape(x);
  return g.reshape(g.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

// Where each query stands among the keys. The queries follow the past keys, or end at the last valid one.
ValueId query_positions(Emitter& g, const NodeReader& node, const Shape& scores) {
  const ValueId own = g.reshape(g.iota(scores[2], kSingle), {scores[2], 1});
  if (node.has_input(4)) return g.plus(own, static_cast<double>(g.extent(node.input(4), 2)));
  if (!node.has_input(6)) return own;
  const ValueId lengths = g.reshape(g.cast(node.input(6), kSingle), {scores[0], 1, 1, 1});
  return g.add(g.plus(own, -static_cast<double>(scores[2])), lengths);
}

// How many keys a query sees on one side of its own position, or -1 for all.
int64_t window_side(const NodeReader& node, const char* key) { return node.sizes(key, 1, -1, -1)[0]; }

// All that is added to scores of this shape, with rank 4; or kAbsent.
ValueId score_bias(Emitter& g, const NodeReader& node, const Shape& scores, ElementType type) {
  const int64_t keys = scores[3];
  ValueId bias = kAbsent;
  auto allow_only = [&](ValueId allowed) {
    const ValueId kept = bias == kAbsent ? g.scalar(0, type) : bias;
    bias = g.where(allowed, kept, g.scalar(-kInfinity, type));
  };
  if (node.has_input(3)) {
    const ValueId mask = node.input(3, 1, 4);
    if (g.type(mask) == ElementType::kBool) {
      allow_only(mask);
    } else {
      bias = g.cast(mask, type);
    }
    const int last = g.rank(bias) - 1;
    bias = pad_axis(g, bias, last, 0, std::max<int64_t>(keys - g.extent(bias, last), 0), -kInfinity);
  }
  const int64_t left = window_side(node, "left_window_size");
  const int64_t right = node.flag("is_causal") ? 0 : window_side(node, "right_window_size");
  if (left >= 0 || right >= 0) {
    const Emitter::Precise precise(g);
    const ValueId query = query_positions(g, node, scores);
    const ValueId key = g.iota(keys, kSingle);
    if (left >= 0)
      allow_only(g.combine(Function::kLessOrEqual, g.plus(query, -static_cast<double>(left)), key));
    if (right >= 0)
      allow_only(g.combine(Function::kLessOrEqual, key, g.plus(query, static_cast<double>(right))));
  }
  if (node.has_input(6)) {
    const ValueId lengths = g.reshape(node.input(6), {scores[0], 1, 1, 1});
    allow_only(g.less(g.iota(keys, g.type(lengths)), lengths));
  }
  if (bias == kAbsent) return bias;
  require(broadcast(g.shape(bias), scores) == scores, "the mask is larger than the scores");
  return g.reshape(bias, joined({Shape(4 - g.rank(bias), 1), g.shape(bias)}));
}

// For a cap on the scores, and for callers who want the scores themselves.
ValueId attend_in_steps(Emitter& g, NodeReader& node, const Values& operands, const op::Attention& attention,
                        const Shape& scores_shape) {
  const int last = g.rank(operands[1]) - 1;
  std::vector<int> order = axis_range(0, last + 1);
  std::swap(order[last - 1], order[last]);
  const ValueId scaled =
      g.times(g.emit(op::MatMul{}, {operands[0], g.transpose(operands[1], order)}), attention.scale);
  const double cap = node.real("softcap", 0);
  const ValueId capped = cap > 0 ? g.times(g.apply(Function::kTanh, g.times(scaled, 1 / cap)), cap) : scaled;
  const ValueId bias = operands.size() > 3 ? operands[3] : kAbsent;
  const auto is_masked = [&](ValueId x) { return g.equal(x, g.scalar_like(-kInfinity, x)); };
  ValueId biased = bias == kAbsent ? capped : g.add(capped, bias);
  if (attention.bias_masks) biased = g.where(is_masked(bias), bias, biased);
  ValueId weights = g.emit(op::Normalize{op::Normalize::Kind::kSoftmax, last}, {biased});
  if (bias != kAbsent)
    weights = g.where(is_masked(g.reduce(op::Reduce::Kind::kMax, bias, {last})), g.scalar_like(0, weights),
                      weights);
  const Values stages{scaled, capped, biased, weights};
  node.set_output(3, g.reshape(stages.at(node.integer("qk_matmul_output_mode", 0)), scores_shape));
  return g.emit(op::MatMul{}, {weights, operands[2]});
}

ValueId attention(Emitter& g, NodeReader& node) {
  const int rank = g.rank(node.input(0, 3, 4));
  Values operands{split_heads(g, node, node.input(0), "q_num_heads")};
  for (const size_t i : {1, 2}) {
    ValueId present = split_heads(g, node, node.input(i, rank), "kv_num_heads");
    if (node.has_input(3 + i)) present = g.concat({node.input(3 + i, 4), present}, 2);
    node.set_output(i, present);
    operands.push_back(present);
  }
  const Shape queries = g.shape(operands[0]);
  const Shape scores{queries[0], queries[1], queries[2], g.extent(operands[1], 2)};
  if (const ValueId bias = score_bias(g, node, scores, g.type(operands[0])); bias != kAbsent)
    operands.push_back(bias);

  const int64_t groups = g.extent(operands[1], 1);
  require(groups > 0 && queries[1] % groups == 0 && g.extent(operands[2], 1) == groups, "the ", queries[1],
          " heads of the queries do not fit those of the keys and the values");
  for (size_t i = 0; i < operands.size() && groups != queries[1]; ++i) {
    const Shape shape = g.shape(operands[i]);
    const int64_t outer = std::min(shape[1], groups);
    operands[i] =
        g.reshape(operands[i], {shape[0], outer, shape[1] / std::max<int64_t>(outer, 1), shape[2], shape[3]});
  }
  // Past its valid length a cache may hold anything, which ONNX Runtime never lets into the scores.
  const op::Attention fused{.scale = node.real("scale", 1 / std::sqrt(static_cast<float>(queries[3]))),
                            .bias_masks = node.has_input(6)};
  ValueId y = node.real("softcap", 0) > 0 || node.wants_output(3)
                  ? attend_in_steps(g, node, operands, fused, scores)
                  : g.emit(fused, operands);
  y = g.reshape(y, {queries[0], queries[1], queries[2], g.shape(y).back()});
  return rank == 3 ? merge_heads(g, y) : y;
}

ValueId rotary_embedding(Emitter& g, NodeReader& node) {
  const ValueId x = split_heads(g, node, node.input(0, 3, 4), "num_heads");
  const Shape shape = g.shape(x);
  const int64_t given = node.sizes("rotary_embedding_dim", 1, 0, 0)[0];
  const int64_t pairs = (given == 0 ? shape[3] : given) / 2;
  auto read_cache = [&](size_t index) {
    const ValueId cache = node.has_input(3) ? g.emit(op::Gather{0}, {node.input(index, 2), node.input(3, 2)})
                                            : node.input(index, 3);
    return g.reshape(cache, {g.extent(cache, 0), 1, g.extent(cache, 1), pairs});
  };
  const ValueId cosines = read_cache(1);
  const ValueId sines = read_cache(2);
  const bool is_interleaved = node.flag("interleaved");
  const ValueId first = g.slice(x, 3, 0, pairs, is_interleaved ? 2 : 1);
  const ValueId second = g.slice(x, 3, is_interleaved ? 1 : pairs, pairs, is_interleaved ? 2 : 1);
  const int axis = is_interleaved ? 4 : 3;
  auto turn = [&](ValueId a, Function function, ValueId b) {
    const ValueId near = g.mul(a, cosines);
    const ValueId turned = g.combine(function, near, g.mul(b, sines));
    return g.reshape(turned,
                     joined({part_of(shape, 0, 3), is_interleaved ? Shape{pairs, 1} : Shape{1, pairs}}));
  };
  ValueId y = g.concat({turn(first, Function::kSub, second), turn(second, Function::kAdd, first)}, axis);
  y = g.reshape(y, {shape[0], shape[1], shape[2], 2 * pairs});
  if (2 * pairs < shape[3]) y = g.concat({y, g.slice(x, 3, 2 * pairs, shape[3] - 2 * pairs)}, 3);
  return g.rank(node.input(0)) == 3 ? merge_heads(g, y) : y;
}

constexpr OperatorRow kAttentionRows[] = {
    {"Attention", attention, "xxxxxxx",
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode=0|1|2|3 scale softcap "
     "left_window_size right_window_size softmax_precision=float32|float16|bfloat16|float64",
     "stores the scores only with softcap, or where they are an output"},
    {"RotaryEmbedding", rotary_embedding, "xxxx", "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

Rows attention_operators() { return kAttentionRows; }

}  // namespace mf::lowering

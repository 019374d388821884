// Attention and RotaryEmbedding.
#include <cmath>

#include "formats/lowering/resampling.h"
#include "formats/lowering/table.h"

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
  if (node.flag("is_causal")) {
    const Emitter::Precise precise(g);
    const int64_t past = node.has_input(4) ? g.extent(node.input(4), 2) : 0;
    const ValueId latest = g.plus(g.iota(scores[2], ElementType::kFloat32), static_cast<double>(past));
    const ValueId positions = g.iota(keys, ElementType::kFloat32);
    allow_only(g.combine(Function::kLessOrEqual, positions, g.reshape(latest, {scores[2], 1})));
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
ValueId attend_in_steps(Emitter& g, NodeReader& node, const Values& operands, float scale,
                        const Shape& scores_shape) {
  std::vector<int> order = axis_range(0, g.rank(operands[1]));
  std::swap(order[order.size() - 2], order.back());
  const ValueId products = g.emit(op::MatMul{}, {operands[0], g.transpose(operands[1], order)});
  Values stages{g.times(products, scale)};
  stages.push_back(operands.size() > 3 ? g.add(stages.back(), operands[3]) : stages.back());
  const double cap = node.real("softcap", 0);
  stages.push_back(cap > 0 ? g.times(g.apply(Function::kTanh, g.times(stages.back(), 1 / cap)), cap)
                           : stages.back());
  stages.push_back(
      g.emit(op::Normalize{op::Normalize::Kind::kSoftmax, order[order.size() - 2]}, {stages.back()}));
  node.set_output(3, g.reshape(stages.at(node.integer("qk_matmul_output_mode", 0)), scores_shape));
  return g.emit(op::MatMul{}, {stages.back(), operands[2]});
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
  const float scale = node.real("scale", 1 / std::sqrt(static_cast<float>(queries[3])));
  ValueId y = node.real("softcap", 0) > 0 || node.wants_output(3)
                  ? attend_in_steps(g, node, operands, scale, scores)
                  : g.emit(op::Attention{scale}, operands);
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
     "softmax_precision=float32|float16|bfloat16",
     "stores the scores only with softcap, or where they are an output"},
    {"RotaryEmbedding", rotary_embedding, "xxxx", "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

Rows attention_operators() { return kAttentionRows; }

}  // namespace mf::lowering

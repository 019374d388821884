// Quantisers write an 8-bit operator as DequantizeLinear, the float operator and QuantizeLinear. The last of
// these looks back, and reads the integers instead; the planner drops the float nodes that nothing then
// needs.
#include <algorithm>
#include <cmath>

#include "import/lowering/products.h"
#include "import/lowering/quantization.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

constexpr int kNoAxis = -1;

// The 8-bit tensor behind a float input, if its scales are known, and are single or lie along `axis`.
std::optional<Quantized> integers_behind(Emitter& g, const NodeReader& node, size_t input,
                                         int axis = kNoAxis) {
  const NodeReader* source = node.producer(input);
  if (source == nullptr || !source->operation().ends_with("DequantizeLinear")) return std::nullopt;
  const Quantized x{source->input(0), source->input(1), source->optional_input(2)};
  if (!is_quantized(g.type(x.values)) || !g.is_known(x.scale) || source->integer("block_size", 0) != 0 ||
      (x.zero != kAbsent && (!g.is_known(x.zero) || g.type(x.zero) != g.type(x.values))) ||
      (g.count(x.scale) != 1 && source->axis(g.rank(x.values), 1) != axis)) {
    return std::nullopt;
  }
  const bool is_sound = std::ranges::all_of(g.floats(x.scale), [](float scale) { return scale > 0; });
  return is_sound ? std::optional(x) : std::nullopt;
}

// The node's third input in units of the sums, kAbsent if it has none, or nothing if int32 cannot hold it.
std::optional<ValueId> integer_bias(Emitter& g, const NodeReader& node, const Quantized& x,
                                    const Quantized& weights, int64_t channels) {
  const ValueId bias = node.optional_input(2);
  if (bias == kAbsent) return kAbsent;
  if (!g.is_known(bias) || g.rank(bias) == 0 || g.shape(bias).back() != channels || g.count(bias) != channels)
    return std::nullopt;
  const Floats scales = g.floats(weights.scale);
  const float input_scale = g.floats(x.scale)[0];
  Ints steps;
  for (const float real : g.floats(bias)) {
    const double count = std::nearbyint(double{real} / (input_scale * scales[steps.size() % scales.size()]));
    if (!(std::abs(count) < 0x1p30)) return std::nullopt;
    steps.push_back(static_cast<int64_t>(count));
  }
  return g.int_list(steps, ElementType::kInt32);
}

ValueId integer_sums(Emitter& g, const NodeReader& node, const Quantization& target) {
  const bool is_conv = node.operation() == "Conv";
  if (node.real("alpha", 1) != 1 || node.real("beta", 1) != 1 || g.rank(node.input(1)) < 2) return kAbsent;
  const int channel_axis = is_conv || node.flag("transB") ? 0 : g.rank(node.input(1)) - 1;
  auto x = integers_behind(g, node, 0);
  auto weights = integers_behind(g, node, 1, channel_axis);
  // Between two activations, the float product is the faster one.
  if (!x || !weights || !g.is_known(weights->values) || (!is_conv && g.rank(weights->values) != 2) ||
      g.count(x->values) == 0 || g.count(weights->values) == 0) {
    return kAbsent;
  }
  const auto bias = integer_bias(g, node, *x, *weights, g.extent(weights->values, channel_axis));
  if (!bias) return kAbsent;
  if (is_conv)
    return convolve_integers(g, read_convolution(g, node, x->values, weights->values), *x, *weights, *bias,
                             target);
  if (node.operation() == "Gemm") {
    x->values = gemm_operand(g, node, x->values, "transA");
    weights->values = gemm_operand(g, node, weights->values, "transB");
  }
  return multiply_integers(g, *x, *weights, *bias, target);
}

// Takes a Relu or a Clip into the target's bounds.
bool absorb_clip(Emitter& g, const NodeReader& node, Quantization& target) {
  if (node.operation() == "Relu") {
    target.lowest = 0;
    return true;
  }
  const auto is_known = [&](size_t index) { return !node.has_input(index) || g.is_known(node.input(index)); };
  if (node.operation() != "Clip" || !is_known(1) || !is_known(2)) return false;
  target.lowest = node.has_input(1) ? g.floats(node.input(1))[0] : node.real("min", -kInfinity);
  target.highest = node.has_input(2) ? g.floats(node.input(2))[0] : node.real("max", kInfinity);
  return target.lowest <= target.highest;
}

bool only_selects(const NodeReader& node) {
  constexpr std::string_view kSelections[] = {"Concat",  "DepthToSpace", "Expand",   "Flatten",
                                              "MaxPool", "Reshape",      "Slice",    "SpaceToDepth",
                                              "Squeeze", "Transpose",    "Unsqueeze"};
  if (node.operation() == "Resize" || node.operation() == "Upsample")
    return node.word("mode", "nearest") == "nearest" &&
           node.word("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  return std::ranges::count(kSelections, node.operation()) != 0;
}

// The input's integers, if they already are what the target asks for.
ValueId unchanged_integers(Emitter& g, const NodeReader& node, size_t input, const Quantization& target) {
  const auto x = integers_behind(g, node, input);
  const auto zero_of = [&](ValueId zero) { return zero == kAbsent ? Floats{0} : g.floats(zero); };
  const bool is_same = x && g.type(x->values) == target.type &&
                       g.floats(x->scale) == g.floats(target.scale) &&
                       zero_of(x->zero) == zero_of(target.zero);
  return is_same ? x->values : kAbsent;
}

ValueId select_integers(Emitter& g, NodeReader node, const Quantization& target) {
  for (size_t i = 0; i < (node.operation() == "Concat" ? node.input_count() : 1); ++i) {
    const ValueId integers = unchanged_integers(g, node, i, target);
    if (integers == kAbsent) return kAbsent;
    node.replace_input(i, integers);
  }
  return find_operator(node.operation())->lower(g, node);
}

}  // namespace

ValueId without_floats(Emitter& g, const NodeReader& quantizer, const Quantization& target) {
  const NodeReader* source = quantizer.producer(0);
  if (source == nullptr || !g.is_known(target.scale) || g.count(target.scale) != 1 ||
      !(g.floats(target.scale)[0] > 0) || (target.zero != kAbsent && !g.is_known(target.zero))) {
    return kAbsent;
  }
  if (const ValueId same = unchanged_integers(g, quantizer, 0, target); same != kAbsent) return same;
  if (only_selects(*source)) return source->took_rule() ? kAbsent : select_integers(g, *source, target);
  Quantization clipped = target;
  if (absorb_clip(g, *source, clipped)) source = source->producer(0);
  const bool sums = source != nullptr && (source->operation() == "Conv" || source->operation() == "Gemm" ||
                                          source->operation() == "MatMul");
  return sums ? integer_sums(g, *source, clipped) : kAbsent;
}

}  // namespace mf::lowering

#include "import/lowering/quantization.h"

#include <algorithm>
#include <cmath>

#include "import/lowering/products.h"
#include "import/lowering/resampling.h"

namespace mf::lowering {
namespace {

bool is_settled(const Emitter& g, ValueId id) { return id == kAbsent || g.is_known(id); }
bool is_single(const Emitter& g, ValueId id) { return id == kAbsent || g.count(id) == 1; }

ValueId centred(Emitter& g, ValueId values, ValueId zero) {
  const Emitter::Precise precise(g);
  const ValueId real = g.cast(values, kSingle);
  if (zero == kAbsent) return real;
  if (g.is_known(zero) && std::ranges::all_of(g.floats(zero), [](float each) { return each == 0; }))
    return real;
  return g.sub(real, g.cast(zero, kSingle));
}

// `steps` is the real value divided by the target's scale.
ValueId round_to(Emitter& g, ValueId steps, const Quantization& target) {
  const Emitter::Precise precise(g);
  ValueId rounded = g.apply(Function::kRound, steps);
  if (target.zero != kAbsent) rounded = g.add(rounded, g.cast(target.zero, kSingle));
  return g.cast(rounded, target.type);
}

template <class Number>
std::vector<Number> per_channel(Emitter& g, ValueId id, int64_t channels) {
  if (id == kAbsent) return std::vector<Number>(channels);
  require(g.count(id) == 1 || g.count(id) == channels, "'", g.name(id), "' has ", g.count(id),
          " elements for ", channels, " channels");
  const Floats given = g.floats(id);
  std::vector<Number> numbers(given.begin(), given.end());
  numbers.resize(channels, numbers.empty() ? 0 : numbers[0]);
  return numbers;
}

void check_operand(const Emitter& g, const Quantized& x) {
  require(is_quantized(g.type(x.values)) && (x.zero == kAbsent || g.type(x.zero) == g.type(x.values)), "'",
          g.name(x.values), "' and its zero point must both be int8 or both uint8");
}

op::Rescale make_rescale(Emitter& g, const Quantized& x, const Quantized& weights,
                         const Quantization& target) {
  const int64_t channels = g.extent(weights.values, 0);
  const float from = per_channel<float>(g, x.scale, 1)[0];
  const float to = per_channel<float>(g, target.scale, 1)[0];
  const float zero = per_channel<float>(g, target.zero, 1)[0];
  require(to > 0 && std::isfinite(to), "the result's scale must be positive");
  op::Rescale rescale{.type = target.type, .scales = per_channel<float>(g, weights.scale, channels)};
  for (float& scale : rescale.scales) scale = from * scale / to;
  rescale.zeros.assign(channels, static_cast<int32_t>(zero));
  const float least = target.type == ElementType::kInt8 ? -128 : 0;
  const auto bound = [&](float real) {
    return static_cast<int32_t>(std::fmin(std::fmax(std::nearbyint(real / to) + zero, least), least + 255));
  };
  rescale.lowest = bound(target.lowest);
  rescale.highest = bound(target.highest);
  return rescale;
}

// Of floats that hold differences of 8-bit integers. Sums of 256 products stay below 2^24, and so are exact.
ValueId multiply_exactly(Emitter& g, ValueId a, ValueId b) {
  constexpr int64_t kExactDepth = 256;
  const Emitter::Precise precise(g);
  const int64_t depth = g.shape(a).back();
  require(g.extent(b, g.rank(b) - 2) == depth, to_string(g.shape(a)), " cannot be multiplied by ",
          to_string(g.shape(b)));
  ValueId sums = kAbsent;
  for (int64_t start = 0; start == 0 || start < depth; start += kExactDepth) {
    const int64_t count = std::min(kExactDepth, depth - start);
    const ValueId left = g.slice(a, g.rank(a) - 1, start, count);
    const ValueId part =
        g.cast(g.emit(op::MatMul{}, {left, g.slice(b, g.rank(b) - 2, start, count)}), kInt32);
    sums = start == 0 ? part : g.add(sums, part);
  }
  return sums;
}

// The scales broadcast to the sums.
ValueId finish_sums(Emitter& g, ValueId sums, ValueId first_scale, ValueId second_scale,
                    const Quantization& target) {
  const Emitter::Precise precise(g);
  const ValueId both = g.mul(g.cast(first_scale, kSingle), g.cast(second_scale, kSingle));
  return round_to(g, g.mul(g.cast(sums, kSingle), g.div(both, g.cast(target.scale, kSingle))), target);
}

ValueId convolve_known(Emitter& g, const Convolution& conv, op::QuantizedConv operation, ValueId bias) {
  const int64_t channels = g.extent(conv.weights, 0);
  bias = g.folded(g.expand(bias == kAbsent ? g.scalar(0, kInt32) : bias, {channels}));
  return convolve_as_planes(g, conv, operation.input_zero,
                            [&](ValueId input, ValueId weights, const op::Conv& geometry) {
                              operation.geometry = geometry;
                              return g.emit(operation, {input, weights, bias});
                            });
}

// Dynamic quantisation: the zero point, which only the device knows, is taken off the sums afterwards.
ValueId convolve_with_late_zero(Emitter& g, Convolution conv, const op::QuantizedConv& operation,
                                ValueId zero) {
  const int rank = g.rank(conv.input);
  const int64_t channels = g.extent(conv.weights, 0);
  Ints pads(2 * rank);
  for (int axis = 2; axis < rank; ++axis) {
    pads[axis] = std::exchange(conv.window[axis - 2].before, 0);
    pads[rank + axis] = std::exchange(conv.window[axis - 2].after, 0);
  }
  zero = g.reshape(zero, {});
  conv.input = pad_with_value(g, conv.input, pads, zero);
  const ValueId sums = convolve_known(g, conv, operation, kAbsent);
  const Ints weights = g.ints(conv.weights);
  const size_t taps = weights.size() / channels;
  Ints totals(channels);
  for (size_t i = 0; i < weights.size(); ++i)
    totals[i / taps] += weights[i] - operation.weight_zeros[i / taps];
  return g.sub(sums, g.mul(g.along(g.int_list(totals, kInt32), 1, rank), g.cast(zero, kInt32)));
}

}  // namespace

ValueId dequantize(Emitter& g, const Quantized& x) {
  const ValueId scale = g.cast(x.scale, kSingle);
  g.keep_precision(scale);
  return g.mul(centred(g, x.values, x.zero), scale);
}

ValueId quantize(Emitter& g, ValueId x, const Quantization& target) {
  const Emitter::Precise precise(g);
  g.keep_precision(target.scale);
  return round_to(g, g.div(g.cast(x, kSingle), g.cast(target.scale, kSingle)), target);
}

ValueId convolve_integers(Emitter& g, Convolution conv, const Quantized& x, const Quantized& weights,
                          ValueId bias, const std::optional<Quantization>& target) {
  check_operand(g, x);
  check_operand(g, weights);
  require(is_single(g, x.zero) && is_single(g, x.scale), "the input must have one scale and one zero point");
  const int rank = g.rank(x.values);
  const int64_t channels = g.extent(weights.values, 0);
  require(g.count(weights.values) > 0, "the weights are empty");
  ValueId sums = kAbsent;
  if (g.is_known(weights.values) && is_settled(g, weights.zero)) {
    op::QuantizedConv operation{.weight_zeros = per_channel<int32_t>(g, weights.zero, channels)};
    if (is_settled(g, x.zero)) {
      operation.input_zero = per_channel<int32_t>(g, x.zero, 1)[0];
      if (target && std::ranges::all_of(Values{bias, x.scale, weights.scale, target->scale, target->zero},
                                        [&](ValueId id) { return is_settled(g, id); })) {
        operation.rescale = make_rescale(g, x, weights, *target);
        return convolve_known(g, conv, operation, bias);
      }
      sums = convolve_known(g, conv, operation, is_settled(g, bias) ? std::exchange(bias, kAbsent) : kAbsent);
    } else {
      sums = convolve_with_late_zero(g, conv, operation, x.zero);
    }
  } else {
    const Emitter::Precise precise(g);
    conv.input = centred(g, x.values, x.zero == kAbsent ? kAbsent : g.reshape(x.zero, {}));
    conv.weights =
        centred(g, weights.values, weights.zero == kAbsent ? kAbsent : g.along(weights.zero, 0, rank));
    sums = convolve_as_product(g, conv, [&](ValueId a, ValueId b) { return multiply_exactly(g, a, b); });
  }
  if (bias != kAbsent) sums = g.add(sums, g.along(bias, 1, rank));
  return target ? finish_sums(g, sums, x.scale, g.along(weights.scale, 1, rank), *target) : sums;
}

ValueId multiply_integers(Emitter& g, const Quantized& a, const Quantized& b, ValueId bias,
                          const std::optional<Quantization>& target) {
  check_operand(g, a);
  check_operand(g, b);
  const Shape left = g.shape(a.values);
  const Shape right = g.shape(b.values);
  if (right.size() == 2 && !left.empty() && left.back() == right[0] && g.count(a.values) > 0 &&
      right[1] > 0 && g.is_known(b.values) && is_single(g, a.zero) && is_single(g, a.scale) &&
      (is_single(g, bias) || g.count(bias) == g.shape(bias).back())) {
    // Each row is a pixel of a 1x1 convolution.
    const Shape rows = part_of(left, 0, left.size() - 1);
    const ValueId pixels =
        g.transpose(g.reshape(a.values, {1, 1, element_count(rows), right[0]}), {0, 3, 1, 2});
    const ValueId filter = g.reshape(g.transpose(b.values, {1, 0}), {right[1], right[0], 1, 1});
    const ValueId y = convolve_integers(g, {pixels, filter, Window(2)}, {pixels, a.scale, a.zero},
                                        {filter, b.scale, b.zero},
                                        bias == kAbsent ? kAbsent : g.reshape(bias, {g.count(bias)}), target);
    return g.reshape(g.transpose(y, {0, 2, 3, 1}), joined({rows, {right[1]}}));
  }
  const auto for_rows = [&](ValueId id) { return id != kAbsent && g.rank(id) == 1 ? g.along(id, 0, 2) : id; };
  const auto for_columns = [&](ValueId id) {
    return id != kAbsent && g.rank(id) == 1 ? g.along(id, 0, 1) : id;
  };
  const ValueId rows = centred(g, a.values, for_rows(a.zero));
  ValueId sums = multiply_with_vectors(g, rows, centred(g, b.values, for_columns(b.zero)),
                                       [&](ValueId x, ValueId y) { return multiply_exactly(g, x, y); });
  if (bias != kAbsent) sums = g.add(sums, bias);
  return target ? finish_sums(g, sums, for_rows(a.scale), for_columns(b.scale), *target) : sums;
}

}  // namespace mf::lowering

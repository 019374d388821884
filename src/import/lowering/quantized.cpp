// The quantised operators of ONNX, and those that ONNX Runtime's quantiser adds.
#include "import/lowering/products.h"
#include "import/lowering/quantization.h"
#include "import/lowering/resampling.h"
#include "import/lowering/table.h"
#include "import/stored_type.h"

namespace mf::lowering {
namespace {

using enum Function;

// A scale or a zero point of QuantizeLinear or DequantizeLinear, shaped so that it broadcasts to the input.
ValueId spread_parameter(Emitter& g, const NodeReader& node, ValueId given) {
  if (given == kAbsent) return kAbsent;
  require(g.count(given) == g.count(node.input(1)), "there must be as many zero points as scales");
  if (g.count(given) == 1) return g.reshape(given, {});
  const Shape shape = g.shape(node.input(0));
  const int rank = static_cast<int>(shape.size());
  const int axis = node.axis(rank, 1);
  const int64_t block = node.sizes("block_size", 1, 0, 0)[0];
  Shape wanted{shape[axis]};
  if (block != 0) {
    wanted = shape;
    wanted[axis] = (shape[axis] + block - 1) / block;
  }
  require(g.shape(given) == wanted, "'", g.name(given), "' is ", to_string(g.shape(given)), ", not ",
          to_string(wanted));
  if (block == 0) return g.along(given, axis, rank);
  return resample(g, given, Combine::kPick,
                  {make_picks(g, given, axis, shape[axis], [&](int64_t at) { return at / block; })});
}

ValueId quantize_linear(Emitter& g, NodeReader& node) {
  const auto asked = static_cast<StoredType>(node.integer("output_dtype", 0));
  Quantization target{spread_parameter(g, node, node.input(1)),
                      spread_parameter(g, node, node.optional_input(2))};
  target.type = target.zero != kAbsent ? g.type(target.zero) : held_type(asked).value_or(ElementType::kUint8);
  if (held_type(asked) && !exact_type(asked)) {
    // Integers of 4 and 16 bits are held in a wider type.
    const bool is_signed = asked == StoredType::kInt4 || asked == StoredType::kInt16;
    const auto levels = static_cast<float>(1 << bits_of(asked));
    const ElementType held = std::exchange(target.type, kSingle);
    const ValueId steps = quantize(g, node.input(0), target);
    const Emitter::Precise precise(g);
    return g.cast(g.apply(kClip, steps, is_signed ? -levels / 2 : 0, (is_signed ? levels / 2 : levels) - 1),
                  held);
  }
  if (!is_quantized(target.type))
    fail(Fault::kUnsupported, "results of ", to_string(target.type), " are not supported");
  const ValueId direct = without_floats(g, node, target);
  return direct != kAbsent ? direct : quantize(g, node.input(0), target);
}

ValueId dequantize_linear(Emitter& g, NodeReader& node) {
  require(!is_float(g.type(node.input(0))) && is_float(g.type(node.input(1))),
          "it takes integers and a float scale");
  const Quantized x{node.input(0), spread_parameter(g, node, node.input(1)),
                    spread_parameter(g, node, node.optional_input(2))};
  const auto asked = static_cast<StoredType>(node.integer("output_dtype", 0));
  return g.cast(dequantize(g, x), held_type(asked).value_or(g.type(x.scale)));
}

ValueId dynamic_quantize(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const Emitter::Precise precise(g);
  const auto bound = [&](op::Reduce::Kind kind, float lowest, float highest) {
    return g.apply(kClip, g.reshape(g.reduce(kind, g.reshape(x, {g.count(x)}), {0}), {}), lowest, highest);
  };
  const ValueId lowest = bound(op::Reduce::Kind::kMin, -kInfinity, 0);
  const ValueId range = g.sub(bound(op::Reduce::Kind::kMax, 0, kInfinity), lowest);
  const ValueId is_flat = g.equal(range, g.scalar(0, kSingle));
  const ValueId scale = g.where(is_flat, g.scalar(1, kSingle), g.div(range, g.scalar(255, kSingle)));
  const ValueId zero = quantize(g, g.apply(kNeg, lowest), {scale});
  node.set_output(1, scale);
  node.set_output(2, zero);
  return quantize(g, x, {scale, zero});
}

// Values, scale and zero point are three inputs in a row.
Quantized operand_at(const NodeReader& node, size_t first) {
  return {node.input(first), node.input(first + 1), node.optional_input(first + 2)};
}

// Without a zero point, the result has the type of `like`.
Quantization target_at(Emitter& g, const NodeReader& node, size_t first, ValueId like) {
  const ValueId zero = node.has_input(first + 1) ? node.single_input(first + 1) : kAbsent;
  const ElementType type = g.type(zero != kAbsent ? zero : like);
  require(is_quantized(type), "the result must be int8 or uint8");
  return {node.single_input(first), zero, type};
}

ValueId real_at(Emitter& g, const NodeReader& node, size_t first) {
  return dequantize(g, {node.input(first), node.single_input(first + 1),
                        node.has_input(first + 2) ? node.single_input(first + 2) : kAbsent});
}

ValueId linear_conv(Emitter& g, NodeReader& node) {
  const Quantized x = operand_at(node, 0);
  const Quantized weights = operand_at(node, 3);
  return convolve_integers(g, read_convolution(g, node, x.values, weights.values), x, weights,
                           node.optional_input(8), target_at(g, node, 6, x.values));
}

ValueId integer_conv(Emitter& g, NodeReader& node) {
  return convolve_integers(g, read_convolution(g, node, node.input(0), node.input(1)),
                           {.values = node.input(0), .zero = node.optional_input(2)},
                           {.values = node.input(1), .zero = node.optional_input(3)}, kAbsent, std::nullopt);
}

ValueId linear_matmul(Emitter& g, NodeReader& node) {
  return multiply_integers(g, operand_at(node, 0), operand_at(node, 3), kAbsent,
                           target_at(g, node, 6, node.input(0)));
}

ValueId integer_matmul(Emitter& g, NodeReader& node) {
  return multiply_integers(g, {.values = node.input(0), .zero = node.optional_input(2)},
                           {.values = node.input(1), .zero = node.optional_input(3)}, kAbsent, std::nullopt);
}

ValueId linear_gemm(Emitter& g, NodeReader& node) {
  Quantized a = operand_at(node, 0);
  Quantized b = operand_at(node, 3);
  a.values = gemm_operand(g, node, a.values, "transA");
  b.values = gemm_operand(g, node, b.values, "transB");
  a.scale = g.times(a.scale, node.real("alpha", 1));
  if (node.has_input(7))
    return multiply_integers(g, a, b, node.optional_input(6), target_at(g, node, 7, a.values));
  return dequantize(
      g, {multiply_integers(g, a, b, node.optional_input(6), std::nullopt), g.mul(a.scale, b.scale)});
}

// In ONNX Runtime's order of operations: scales are often in a ratio that puts many sums on a tie.
ValueId linear_add(Emitter& g, NodeReader& node) {
  const Emitter::Precise precise(g);
  const Quantization target = target_at(g, node, 6, node.input(0));
  const auto real = [&](ValueId id) { return id == kAbsent ? g.scalar(0, kSingle) : g.cast(id, kSingle); };
  const auto term = [&](size_t first, size_t part) {
    const ValueId ratio = g.div(node.single_input(first + 1), target.scale);
    return g.mul(real(node.optional_input(first + part)), ratio);
  };
  const ValueId offset = g.reshape(g.sub(real(target.zero), g.add(term(0, 2), term(3, 2))), {});
  const ValueId second = g.add(term(3, 0), offset);
  return g.cast(g.apply(kRound, g.add(term(0, 0), second)), target.type);
}

ValueId linear_mul(Emitter& g, NodeReader& node) {
  const ValueId a = real_at(g, node, 0);
  return quantize(g, g.mul(a, real_at(g, node, 3)), target_at(g, node, 6, node.input(0)));
}

// QLinearSigmoid is Sigmoid between a dequantisation and a quantisation, and so on. The inputs are the values
// with their scale and zero point, and then the result's.
ValueId through_floats(Emitter& g, NodeReader& node) {
  constexpr std::string_view kPrefix = "com.microsoft.QLinear";
  NodeReader real = node;
  real.replace_input(0, real_at(g, node, 0));
  const ValueId y = find_operator(node.operation().substr(kPrefix.size()))->lower(g, real);
  return quantize(g, y, target_at(g, node, 3, node.input(0)));
}

ValueId linear_softmax(Emitter& g, NodeReader& node) {
  constexpr auto kSoftmax = op::Normalize::Kind::kSoftmax;
  const ValueId x = real_at(g, node, 0);
  const int axis = node.axis(g.rank(x), -1);
  const ValueId y = node.integer("opset") < 13 ? g.normalize_from(x, kSoftmax, axis)
                                               : g.emit(op::Normalize{kSoftmax, axis}, {x});
  return quantize(g, y, target_at(g, node, 3, node.input(0)));
}

ValueId linear_concat(Emitter& g, NodeReader& node) {
  const Quantization target = target_at(g, node, 0, node.input(2));
  Values parts;
  for (size_t first = 2; first < node.input_count(); first += 3)
    parts.push_back(quantize(g, real_at(g, node, first), target));
  return g.concat(parts, node.axis(g.rank(parts[0]), {}));
}

ValueId linear_where(Emitter& g, NodeReader& node) {
  const ValueId chosen = real_at(g, node, 1);
  return quantize(g, g.where(node.input(0), chosen, real_at(g, node, 4)),
                  target_at(g, node, 7, node.input(1)));
}

constexpr const char* kConvAttributes =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";
// `saturate` concerns only 8-bit floats, and the division is in fp32 whatever `precision` says.
constexpr const char* kQuantizeAttributes =
    "axis block_size output_dtype=undefined|int8|uint8|int4|uint4|int16|uint16 precision saturate";
constexpr const char* kDequantizeAttributes = "axis block_size output_dtype=undefined|float32|float16";
constexpr const char* kInnerOnly =
    "integers of 4 and 16 bits only within a model, not as its inputs or outputs";
constexpr const char* kEightBit = "takes the 8-bit kernels where the weights are constant";

constexpr OperatorRow kQuantizedRows[] = {
    {"ConvInteger", integer_conv, "xxxx", kConvAttributes, kEightBit},
    {"DequantizeLinear", dequantize_linear, "xxx", kDequantizeAttributes, kInnerOnly},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"MatMulInteger", integer_matmul, "xxxx", "", kEightBit},
    {"QLinearConv", linear_conv, "xxxxxxxxx", kConvAttributes, kEightBit},
    {"QLinearMatMul", linear_matmul, "xxxxxxxx", "", kEightBit},
    {"QuantizeLinear", quantize_linear, "xxx", kQuantizeAttributes, kInnerOnly},
    {"com.microsoft.DequantizeLinear", dequantize_linear, "xxx", kDequantizeAttributes, kInnerOnly},
    {"com.microsoft.QGemm", linear_gemm, "xxxxxxxxx", "alpha transA transB", kEightBit},
    {"com.microsoft.QLinearAdd", linear_add, "xxxxxxxx"},
    {"com.microsoft.QLinearAveragePool", through_floats, "xxxxx",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode channels_last=0 count_include_pad kernel_shape "
     "pads strides"},
    {"com.microsoft.QLinearConcat", linear_concat, "x*", "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", through_floats, "xxxxx", "channels_last=0"},
    {"com.microsoft.QLinearLeakyRelu", through_floats, "xxxxx", "alpha"},
    {"com.microsoft.QLinearMul", linear_mul, "xxxxxxxx"},
    {"com.microsoft.QLinearSigmoid", through_floats, "xxxxx"},
    {"com.microsoft.QLinearSoftmax", linear_softmax, "xxxxx", "axis opset"},
    {"com.microsoft.QLinearWhere", linear_where, "xxxxxxxxx"},
    {"com.microsoft.QuantizeLinear", quantize_linear, "xxx", kQuantizeAttributes, kInnerOnly},
};

}  // namespace

Rows quantized_operators() { return kQuantizedRows; }

}  // namespace mf::lowering

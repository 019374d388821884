// Operators that work element by element.
#include <cmath>

#include "import/lowering/table.h"
#include "import/stored_type.h"

namespace mf::lowering {
namespace {

using enum Function;

template <Function F>
ValueId unary(Emitter& g, NodeReader& node) {
  return g.apply(F, node.input(0));
}

// Before opset 7, the second operand could say at which of the first one's axes it begins.
ValueId second_operand(Emitter& g, const NodeReader& node) {
  const ValueId y = node.input(1);
  if (!node.flag("broadcast") || !node.has("axis")) return y;
  const int rank = g.rank(node.input(0));
  const int after = std::max(rank - node.axis(rank, {}) - g.rank(y), 0);
  return g.reshape(y, joined({g.shape(y), Shape(after, 1)}));
}

template <Function F>
ValueId binary(Emitter& g, NodeReader& node) {
  return g.combine(F, node.input(0), second_operand(g, node));
}

template <Function F>
ValueId swapped(Emitter& g, NodeReader& node) {
  return g.combine(F, second_operand(g, node), node.input(0));
}

template <Function F>
ValueId variadic(Emitter& g, NodeReader& node) {
  ValueId result = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) result = g.combine(F, result, node.input(i));
  return result;
}

ValueId mean(Emitter& g, NodeReader& node) {
  const ValueId sum = variadic<kAdd>(g, node);
  return g.div(sum, g.scalar_like(static_cast<double>(node.input_count()), sum));
}

ValueId negation(Emitter& g, ValueId x) { return g.equal(x, g.scalar(0, ElementType::kBool)); }
ValueId logical_not(Emitter& g, NodeReader& node) { return negation(g, node.input(0)); }
ValueId logical_xor(Emitter& g, NodeReader& node) { return negation(g, binary<kEqual>(g, node)); }

ValueId bitwise_not(Emitter& g, NodeReader& node) {
  return g.combine(kBitXor, node.input(0), g.scalar_like(-1, node.input(0)));
}

ValueId bit_shift(Emitter& g, NodeReader& node) {
  const std::string direction = node.word("direction");
  require(!direction.empty(), "'direction' is empty");
  return g.combine(direction == "LEFT" ? kShiftLeft : kShiftRight, node.input(0), node.input(1));
}

ValueId where(Emitter& g, NodeReader& node) { return g.where(node.input(0), node.input(1), node.input(2)); }

ValueId mod(Emitter& g, NodeReader& node) {
  return g.combine(node.flag("fmod") ? kRemainder : kModulo, node.input(0), node.input(1));
}

ValueId power(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const ValueId y = second_operand(g, node);
  const ElementType type = g.type(x);
  const ValueId plain = g.combine(kPow, x, g.cast(y, type));
  if (is_float(type) || !is_float(g.type(y))) return plain;
  // A float power that is a hair low would be cut to the integer below, so whole exponents stay integers.
  const Emitter::Precise precise(g);
  const ValueId general = g.cast(g.combine(kPow, g.cast(x, ElementType::kFloat32), y), type);
  return g.where(g.equal(y, g.apply(kFloor, y)), plain, general);
}

ValueId relu(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  return is_float(g.type(x)) ? g.emit(op::kRelu, {x}) : g.combine(kMax, x, g.scalar_like(0, x));
}

ValueId clip(Emitter& g, NodeReader& node) {
  ValueId x = node.input(0);
  const ValueId lowest = node.has_input(1) ? node.single_input(1) : kAbsent;
  const ValueId highest = node.has_input(2) ? node.single_input(2) : kAbsent;
  auto is_known = [&](ValueId bound) { return bound == kAbsent || g.is_known(bound); };
  if (node.has("min") || node.has("max") || (is_float(g.type(x)) && is_known(lowest) && is_known(highest))) {
    return g.apply(kClip, x, lowest == kAbsent ? node.real("min", -kInfinity) : g.floats(lowest)[0],
                   highest == kAbsent ? node.real("max", kInfinity) : g.floats(highest)[0]);
  }
  if (lowest != kAbsent) x = g.combine(kMax, x, lowest);
  return highest == kAbsent ? x : g.combine(kMin, x, highest);
}

ValueId leaky_relu(Emitter& g, NodeReader& node) {
  return g.apply(kLeakyRelu, node.input(0), node.real("alpha", 0.01F));
}

ValueId parametric_relu(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  ValueId slope = node.input(1);
  if (is_float(g.type(x)) && g.count(slope) == 1 && g.is_known(slope))
    return g.apply(kLeakyRelu, x, g.floats(slope)[0]);
  if (node.opset() < 7 && g.rank(slope) == 1) slope = g.along(slope, 1, g.rank(x));
  return g.where(g.less(x, g.scalar_like(0, x)), g.mul(x, slope), x);
}

ValueId thresholded_relu(Emitter& g, NodeReader& node) {
  return g.apply(kThresholdedRelu, node.input(0), node.real("alpha", 1));
}

ValueId elu(Emitter& g, NodeReader& node) { return g.apply(kElu, node.input(0), node.real("alpha", 1)); }

ValueId selu(Emitter& g, NodeReader& node) {
  return g.times(g.apply(kElu, node.input(0), node.real("alpha", 1.67326319F)),
                 node.real("gamma", 1.05070102F));
}

ValueId celu(Emitter& g, NodeReader& node) {
  const double alpha = node.real("alpha", 1);
  require(alpha > 0, "'alpha' must be positive");
  return g.times(g.apply(kElu, g.times(node.input(0), 1 / alpha), 1), alpha);
}

ValueId gelu(Emitter& g, NodeReader& node) {
  return g.apply(node.word("approximate", "none") == "tanh" ? kGeluTanh : kGelu, node.input(0));
}

template <Function F>
ValueId with_bias(Emitter& g, NodeReader& node) {
  return g.apply(F, node.has_input(1) ? g.add(node.input(0), node.input(1)) : node.input(0));
}

ValueId quick_gelu(Emitter& g, NodeReader& node) {
  return g.mul(node.input(0), g.apply(kSigmoid, g.times(node.input(0), node.real("alpha", 1.702F))));
}

ValueId shrink(Emitter& g, NodeReader& node) {
  const ValueId x = g.cast(node.input(0), ElementType::kFloat32);
  const ValueId is_kept = g.less(g.scalar_like(node.real("lambd", 0.5F), x), g.apply(kAbs, x));
  const ValueId moved = g.sub(x, g.times(g.apply(kSign, x), node.real("bias", 0)));
  return g.cast(g.where(is_kept, moved, g.scalar_like(0, x)), g.type(node.input(0)));
}

ValueId hard_sigmoid(Emitter& g, NodeReader& node) {
  return g.apply(kHardSigmoid, node.input(0), node.real("alpha", 0.2F), node.real("beta", 0.5F));
}

ValueId swish(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const float alpha = node.real("alpha", 1);
  return alpha == 1 ? g.apply(kSilu, x) : g.mul(x, g.apply(kSigmoid, g.times(x, alpha)));
}

ValueId mish(Emitter& g, NodeReader& node) {
  return g.mul(node.input(0), g.apply(kTanh, g.apply(kSoftplus, node.input(0))));
}

template <Lowering Gate>
ValueId gated(Emitter& g, NodeReader& node) {
  require(g.shape(node.input(0)) == g.shape(node.input(1)), "the gate and the value differ in shape");
  // The gate is not rounded to fp16 on its own.
  const ElementType type = g.type(node.input(0));
  node.replace_input(0, g.cast(node.input(0), kSingle));
  return g.cast(g.mul(Gate(g, node), node.input(1)), type);
}

ValueId tangent(Emitter& g, NodeReader& node) { return g.div(unary<kSin>(g, node), unary<kCos>(g, node)); }

ValueId is_infinite(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  // NaN equals nothing, so it stands for an infinity that is not looked for.
  auto matches = [&](const char* key, double infinity) {
    return g.equal(x, g.scalar_like(node.flag(key, true) ? infinity : NAN, x));
  };
  const ValueId negative = matches("detect_negative", -kInfinity);
  return g.combine(kMax, negative, matches("detect_positive", kInfinity));
}

ValueId cast(Emitter& g, NodeReader& node) {
  if (const auto type = exact_type(static_cast<StoredType>(node.integer("to"))))
    return g.cast(node.input(0), *type);
  const Emitter::Precise precise(g);
  return g.cast(node.input(0), ElementType::kFloat32);
}

ValueId cast_like(Emitter& g, NodeReader& node) { return g.cast(node.input(0), g.type(node.input(1))); }

constexpr const char* kOldBroadcast = "axis broadcast";

constexpr OperatorRow kElementwiseRows[] = {
    {"Abs", unary<kAbs>},
    {"Acos", unary<kAcos>},
    {"Acosh", unary<kAcosh>},
    {"Add", binary<kAdd>, "xx", kOldBroadcast},
    {"And", binary<kMin>, "xx", kOldBroadcast},
    {"Asin", unary<kAsin>},
    {"Asinh", unary<kAsinh>},
    {"Atan", unary<kAtan>},
    {"Atanh", unary<kAtanh>},
    {"BitShift", bit_shift, "xx", "direction=LEFT|RIGHT"},
    {"BitwiseAnd", binary<kBitAnd>, "xx"},
    {"BitwiseNot", bitwise_not},
    {"BitwiseOr", binary<kBitOr>, "xx"},
    {"BitwiseXor", binary<kBitXor>, "xx"},
    // `saturate` and `round_mode` concern only 8-bit floats.
    {"Cast", cast, "x", "to=float32|float16|int8|uint8|int32|int64|bool|float64 saturate round_mode",
     "float64 is computed as float32"},
    {"CastLike", cast_like, "xs", "saturate round_mode"},
    {"Ceil", unary<kCeil>},
    {"Celu", celu, "x", "alpha"},
    {"Clip", clip, "xxx", "min max"},
    {"Cos", unary<kCos>},
    {"Cosh", unary<kCosh>},
    {"Div", binary<kDiv>, "xx", kOldBroadcast, "an integer divided by 0 gives 0"},
    {"Elu", elu, "x", "alpha"},
    {"Equal", binary<kEqual>, "xx", kOldBroadcast},
    {"Erf", unary<kErf>},
    {"Exp", unary<kExp>},
    {"Expm1", unary<kExpm1>},
    {"Floor", unary<kFloor>},
    {"GeGLU", gated<gelu>, "xx", "approximate=none|tanh"},
    {"Gelu", gelu, "x", "approximate=none|tanh"},
    {"Greater", swapped<kLess>, "xx", kOldBroadcast},
    {"GreaterOrEqual", swapped<kLessOrEqual>, "xx"},
    {"HardSigmoid", hard_sigmoid, "x", "alpha beta"},
    {"HardSwish", unary<kHardSwish>},
    {"IsInf", is_infinite, "x", "detect_negative detect_positive"},
    {"IsNaN", unary<kIsNan>},
    {"LeakyRelu", leaky_relu, "x", "alpha"},
    {"Less", binary<kLess>, "xx", kOldBroadcast},
    {"LessOrEqual", binary<kLessOrEqual>, "xx"},
    {"Log", unary<kLog>},
    {"Log1p", unary<kLog1p>},
    {"Max", variadic<kMax>, "x*"},
    {"Mean", mean, "x*"},
    {"Min", variadic<kMin>, "x*"},
    {"Mish", mish},
    {"Mod", mod, "xx", "fmod"},
    {"Mul", binary<kMul>, "xx", kOldBroadcast},
    {"Neg", unary<kNeg>},
    {"Not", logical_not},
    {"Or", binary<kMax>, "xx", kOldBroadcast},
    {"PRelu", parametric_relu, "xx"},
    {"Pow", power, "xx", kOldBroadcast},
    {"Reciprocal", unary<kReciprocal>},
    {"Relu", relu},
    {"Round", unary<kRound>},
    {"Selu", selu, "x", "alpha gamma"},
    {"Shrink", shrink, "x", "bias lambd"},
    {"Sigmoid", unary<kSigmoid>},
    {"Sign", unary<kSign>},
    {"Sin", unary<kSin>},
    {"Sinh", unary<kSinh>},
    {"Softplus", unary<kSoftplus>},
    {"Softsign", unary<kSoftsign>},
    {"Sqrt", unary<kSqrt>},
    {"Sub", binary<kSub>, "xx", kOldBroadcast},
    {"Sum", variadic<kAdd>, "x*"},
    {"SwiGLU", gated<swish>, "xx", "alpha"},
    {"Swish", swish, "x", "alpha"},
    {"Tan", tangent},
    {"Tanh", unary<kTanh>},
    {"ThresholdedRelu", thresholded_relu, "x", "alpha"},
    {"Where", where, "xxx"},
    {"Xor", logical_xor, "xx", kOldBroadcast},
    {"com.microsoft.BiasGelu", with_bias<kGelu>, "xx"},
    {"com.microsoft.FastGelu", with_bias<kGeluTanh>, "xx"},
    {"com.microsoft.Gelu", unary<kGelu>},
    {"com.microsoft.QuickGelu", quick_gelu, "x", "alpha"},
};

}  // namespace

Rows elementwise_operators() { return kElementwiseRows; }

}  // namespace mf::lowering

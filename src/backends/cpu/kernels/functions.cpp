// The functions of ir/function.h, over runs of floats.
#include <cfloat>
#include <cmath>

#include "backends/cpu/kernels/exponential.h"
#include "backends/cpu/kernels/primitives.h"
#include "base/half.h"
// After simd.h, which configures Highway.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using Mask = hn::Mask<Floats>;

HWY_INLINE Vector from_bool(Mask mask) { return hn::IfThenElseZero(mask, splat(1)); }
HWY_INLINE Vector keep_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

// For rare functions, and rare arguments of the others.
HWY_NOINLINE Vector lane_by_lane(float (*function)(float, float), Vector x, Vector y) {
  HWY_ALIGN float xs[kLanes];
  HWY_ALIGN float ys[kLanes];
  store(x, xs);
  store(y, ys);
  for (int lane = 0; lane < kLanes; ++lane) xs[lane] = function(xs[lane], ys[lane]);
  return load(xs);
}

// A lane's result must not depend on its neighbours, so only those that need it take the slow one.
HWY_INLINE Vector unless(Mask is_usual, Vector usual, float (*function)(float, float), Vector x, Vector y) {
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_usual))) return usual;
  return hn::IfThenElse(is_usual, usual, lane_by_lane(function, x, y));
}

HWY_INLINE Vector to_half(Vector x) {
  if constexpr (kConvertsHalves) return hn::PromoteTo(kFloats, hn::DemoteTo(Halves(), x));
  return lane_by_lane([](float value, float) { return half_to_float(float_to_half(value)); }, x, x);
}

HWY_INLINE Vector log(Vector x) {
  constexpr double kSubnormalScale = 0x1p24;
  const Mask is_tiny = hn::Lt(x, splat(FLT_MIN));
  const Vector usual =
      hn::Sub(hn::Log(kFloats, hn::IfThenElse(is_tiny, hn::Mul(x, splat(kSubnormalScale)), x)),
              hn::IfThenElseZero(is_tiny, splat(16.635532333438686)));
  const Vector unusual = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(hn::Gt(x, splat(0)), hn::IsFinite(x)), usual, unusual);
}

// Highway's sine and cosine are good up to 39,000 with fused multiply-adds, and this far without.
HWY_INLINE Mask is_small_angle(Vector x) { return hn::Le(hn::Abs(x), splat(HWY_NATIVE_FMA ? 39000 : 100)); }

HWY_INLINE Vector tanh(Vector x) { return keep_nan(x, hn::Tanh(kFloats, x)); }

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(at_least(x, splat(0)), hn::Log1p(kFloats, exp_of_negative(hn::Neg(hn::Abs(x)))));
}

HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr double kSlope = 1.5957691216057308;  // 2 sqrt(2 / pi), as (1 + tanh z) / 2 is sigmoid 2z.
  return hn::Mul(x, sigmoid(hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(kSlope * 0.044715), splat(kSlope)))));
}

// Short of where e^x overflows.
HWY_INLINE Mask is_moderate(Vector x) { return hn::Le(hn::Abs(x), splat(80)); }
HWY_INLINE Mask is_fraction(Vector x) { return hn::Lt(hn::Abs(x), splat(1)); }
HWY_INLINE Mask is_finite_above(Vector x, float low) {
  return hn::And(hn::Gt(x, splat(low)), hn::IsFinite(x));
}

// For functions that leave the origin with the slope 1. This keeps subnormal numbers and the sign of 0.
HWY_INLINE Vector keep_tiny(Vector x, Vector result) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0x1p-25)), x, result);
}

HWY_INLINE Vector cosh(Vector x) {
  const Vector grown = exp(hn::Abs(x));
  return hn::MulAdd(grown, splat(0.5), hn::Div(splat(0.5), grown));
}

// In double precision, as the exponential magnifies the logarithm's error.
HWY_INLINE Vector pow(Vector x, Vector y) {
  const hn::Repartition<double, Floats> doubles;
  const hn::Half<Floats> half;
  const auto power = [&](auto base, auto exponent) HWY_ATTR {
    const auto log =
        hn::Mul(hn::CallLog(doubles, hn::PromoteTo(doubles, base)), hn::PromoteTo(doubles, exponent));
    return hn::DemoteTo(half,
                        hn::CallExp(doubles, hn::Clamp(log, hn::Set(doubles, -110), hn::Set(doubles, 110))));
  };
  const Vector usual = hn::Combine(kFloats, power(hn::UpperHalf(half, x), hn::UpperHalf(half, y)),
                                   power(hn::LowerHalf(half, x), hn::LowerHalf(half, y)));
  const Mask is_usual = hn::And(hn::Gt(x, splat(0)), hn::And(hn::IsFinite(x), hn::IsFinite(y)));
  return unless(is_usual, usual, [](float base, float exponent) { return std::pow(base, exponent); }, x, y);
}

float modulo(float x, float y) {
  const float remainder = std::fmod(x, y);
  return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

// A run of floats, or one constant that stands for them all.
class Source {
 public:
  HWY_INLINE Source(const float* run, const float* constant)
      : data_(run != nullptr ? run : constant), mask_(run != nullptr ? ~ptrdiff_t{0} : 0) {}
  [[nodiscard]] HWY_INLINE Vector at(ptrdiff_t i) const { return hn::LoadU(kFloats, data_ + (i & mask_)); }
  [[nodiscard]] HWY_INLINE Vector last(ptrdiff_t i, ptrdiff_t count) const {
    return hn::LoadNOr(splat(1), kFloats, data_ + (i & mask_), count);
  }

 private:
  const float* data_;
  ptrdiff_t mask_;
};

template <class Body, class... Sources>
HWY_INLINE void for_each_vector(float* result, ptrdiff_t count, const Body& body, Sources... sources) {
  ptrdiff_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(body(sources.at(i)...), kFloats, result + i);
  if (i < count) hn::StoreN(body(sources.last(i, count - i)...), kFloats, result + i, count - i);
}

// For long chains of dependent instructions. The compiler interleaves several, which a processor's own
// window is too short to do.
template <class Body>
HWY_INLINE void for_each_few_vectors(const float* run, float* result, ptrdiff_t count, const Body& body) {
  constexpr int kChains = 4;
  ptrdiff_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    Vector results[kChains];
    HWY_UNROLL(4)
    for (int v = 0; v < kChains; ++v) results[v] = body(hn::LoadU(kFloats, run + i + v * kLanes));
    HWY_UNROLL(4)
    for (int v = 0; v < kChains; ++v) hn::StoreU(results[v], kFloats, result + i + v * kLanes);
  }
  for (; i < count; i += kLanes)
    store_some(body(load_some(kFloats, run + i, count - i)), kFloats, result + i, count - i);
}

// Lambdas do not inherit the target, and a call for each vector would cost more than most functions.
#define MF_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
#define MF_UNARY(expression) \
  for_each_vector(result, count, [&](Vector x) MF_INLINE_LAMBDA { return expression; }, first)
#define MF_LONG_UNARY(expression) \
  for_each_few_vectors(xs, result, count, [&](Vector x) MF_INLINE_LAMBDA { return expression; })
#define MF_UNARY_WHERE(is_usual, usual, name) \
  MF_UNARY(unless(is_usual, usual, [](float v, float) { return std::name(v); }, x, x))
#define MF_BINARY(expression) \
  for_each_vector(            \
      result, count, [&](Vector x, Vector y) MF_INLINE_LAMBDA { return expression; }, first, second)

}  // namespace

void apply(const op::Elementwise& operation, const float* xs, const float* ys, const float* zs, float* result,
           int count) {
  const Vector a = hn::Set(kFloats, operation.a);
  const Vector b = hn::Set(kFloats, operation.b);
  const Vector zero = hn::Zero(kFloats);
  HWY_ALIGN float constant[kLanes];
  store(a, constant);
  const Source first(xs, constant);
  const Source second(ys, constant);
  switch (operation.function) {
    using enum Function;
    case kIdentity: return MF_UNARY(x);
    case kNeg: return MF_UNARY(hn::Neg(x));
    case kAbs: return MF_UNARY(hn::Abs(x));
    case kSign: return MF_UNARY(hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(splat(1), x), x));
    case kFloor: return MF_UNARY(hn::Floor(x));
    case kCeil: return MF_UNARY(hn::Ceil(x));
    case kRound: return MF_UNARY(hn::Round(x));
    case kTruncate: return MF_UNARY(hn::Trunc(x));
    case kToHalf: return MF_UNARY(to_half(x));
    case kIsNan: return MF_UNARY(from_bool(hn::IsNaN(x)));
    case kSqrt: return MF_UNARY(hn::Sqrt(x));
    case kReciprocal: return MF_UNARY(hn::Div(splat(1), x));
    case kExp: return MF_UNARY(exp(x));
    case kLog: return MF_UNARY(log(x));
    case kSin: return MF_UNARY_WHERE(is_small_angle(x), hn::Sin(kFloats, x), sin);
    case kCos: return MF_UNARY_WHERE(is_small_angle(x), hn::Cos(kFloats, x), cos);
    case kErf: return MF_UNARY(erf(x));
    case kTanh: return MF_UNARY(tanh(x));
    case kSigmoid: return MF_LONG_UNARY(sigmoid(x));
    case kSoftplus: return MF_UNARY(softplus(x));
    case kAffine: return MF_UNARY(hn::MulAdd(x, a, b));
    case kClip: return MF_UNARY(clip(x, a, b));
    case kLeakyRelu: return MF_UNARY(hn::IfThenElse(hn::Lt(x, zero), hn::Mul(x, a), x));
    case kElu:
      return MF_UNARY(
          hn::IfThenElse(hn::Lt(x, zero), hn::Mul(a, hn::Expm1(kFloats, at_least(x, splat(-80)))), x));
    case kHardSigmoid: return MF_UNARY(hard_sigmoid(x, a, b));
    case kHardSwish: return MF_UNARY(hard_swish(x));
    case kSilu: return MF_LONG_UNARY(hn::Mul(x, sigmoid(x)));
    case kGelu: return MF_LONG_UNARY(gelu(x));
    case kGeluTanh: return MF_LONG_UNARY(gelu_tanh(x));
    case kSoftsign: return MF_UNARY(hn::Div(x, hn::Add(hn::Abs(x), splat(1))));
    case kThresholdedRelu: return MF_UNARY(hn::IfThenElseZero(hn::Gt(x, a), x));
    case kScaledTanh: return MF_UNARY(hn::Mul(a, tanh(hn::Mul(b, x))));
    case kLog1p:
      return MF_UNARY_WHERE(is_finite_above(x, -1), keep_tiny(x, hn::CallLog1p(kFloats, x)), log1p);
    case kExpm1: return MF_UNARY_WHERE(is_moderate(x), keep_tiny(x, hn::CallExpm1(kFloats, x)), expm1);
    case kAsin: return MF_UNARY_WHERE(is_fraction(x), hn::CallAsin(kFloats, x), asin);
    case kAcos: return MF_UNARY_WHERE(is_fraction(x), hn::CallAcos(kFloats, x), acos);
    case kAtan: return MF_UNARY_WHERE(hn::IsFinite(x), hn::CallAtan(kFloats, x), atan);
    case kSinh: return MF_UNARY_WHERE(is_moderate(x), keep_tiny(x, hn::CallSinh(kFloats, x)), sinh);
    case kCosh: return MF_UNARY_WHERE(is_moderate(x), cosh(x), cosh);
    case kAsinh: return MF_UNARY_WHERE(hn::IsFinite(x), hn::CallAsinh(kFloats, x), asinh);
    case kAcosh: return MF_UNARY_WHERE(is_finite_above(x, 1), hn::CallAcosh(kFloats, x), acosh);
    case kAtanh: return MF_UNARY_WHERE(is_fraction(x), keep_tiny(x, hn::CallAtanh(kFloats, x)), atanh);
    case kAdd: return MF_BINARY(hn::Add(x, y));
    case kSub: return MF_BINARY(hn::Sub(x, y));
    case kMul: return MF_BINARY(hn::Mul(x, y));
    case kDiv: return MF_BINARY(hn::Div(x, y));
    case kModulo: return MF_BINARY(lane_by_lane(modulo, x, y));
    case kRemainder: return MF_BINARY(lane_by_lane([](float v, float w) { return std::fmod(v, w); }, x, y));
    case kPow:
      if (ys == nullptr && operation.a == 2) return MF_UNARY(hn::Mul(x, x));
      if (ys == nullptr && operation.a == 3) return MF_UNARY(hn::Mul(hn::Mul(x, x), x));
      return MF_BINARY(pow(x, y));
    case kBitAnd:
    case kBitOr:
    case kBitXor:
    case kShiftLeft:
    case kShiftRight: return;  // These are for work::IntegerMap.
    case kMin: return MF_BINARY(minimum(x, y));
    case kMax: return MF_BINARY(maximum(x, y));
    case kEqual: return MF_BINARY(from_bool(hn::Eq(x, y)));
    case kLess: return MF_BINARY(from_bool(hn::Lt(x, y)));
    case kLessOrEqual: return MF_BINARY(from_bool(hn::Le(x, y)));
    case kWhere:
      return for_each_vector(
          result, count,
          [&](Vector x, Vector y, Vector z)
              MF_INLINE_LAMBDA { return hn::IfThenElse(hn::Eq(x, zero), z, y); },
          first, second, Source(zs, constant));
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

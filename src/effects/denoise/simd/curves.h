// The transfer curves of effects/denoise/transfer.h, a vector at a time.
#pragma once

#include <cfloat>

#include "effects/common/simd/colors.h"
#include "effects/denoise/transfer.h"
// After the header above, which configures Highway.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Highway's exponential is defined up to here, well past the point where a float overflows.
constexpr double kLargestExponent = 104;

HWY_INLINE Vector exponential(Vector v) { return hn::Exp(kFloats, hn::Min(v, splat(kLargestExponent))); }

// A lane that is not positive gives some finite value, which the caller does not select.
HWY_INLINE Vector logarithm(Vector v) { return hn::Log(kFloats, hn::Max(v, splat(FLT_MIN))); }

// Both take values from 0 to FLT_MAX.
HWY_INLINE Vector apply_curve(Curve curve, Vector y) {
  switch (curve) {
    case Curve::kIdentity: break;
    case Curve::kSrgb: {
      using namespace srgb;
      const Vector power = exponential(hn::Mul(logarithm(y), splat(1 / kGamma)));
      return hn::IfThenElse(hn::Le(y, splat(kLinearEnd)), hn::Mul(y, splat(kSlope)),
                            hn::MulSub(power, splat(1 + kOffset), splat(kOffset)));
    }
    case Curve::kPerceptual: {
      using namespace perceptual;
      // The upper two pieces share one logarithm.
      const auto is_high = hn::Gt(y, splat(kY1));
      const Vector log = logarithm(hn::Add(y, hn::IfThenElseZero(is_high, splat(kF))));
      const Vector high = hn::MulAdd(log, splat(kE / kRange), splat(kG / kRange));
      const Vector middle =
          hn::MulAdd(exponential(hn::Mul(log, splat(kC))), splat(kB / kRange), splat(kD / kRange));
      return hn::IfThenElse(hn::Le(y, splat(kY0)), hn::Mul(y, splat(kA / kRange)),
                            hn::IfThenElse(is_high, high, middle));
    }
    case Curve::kLogarithmic: return hn::Mul(logarithm(hn::Add(y, splat(1))), splat(1 / kLogarithmicRange));
  }
  return y;
}

HWY_INLINE Vector invert_curve(Curve curve, Vector x) {
  switch (curve) {
    case Curve::kIdentity: break;
    case Curve::kSrgb: {
      using namespace srgb;
      const Vector base = hn::Mul(hn::Add(x, splat(kOffset)), splat(1 / (1 + kOffset)));
      return hn::IfThenElse(hn::Le(x, splat(kEncodedLinearEnd)), hn::Mul(x, splat(1 / kSlope)),
                            exponential(hn::Mul(logarithm(base), splat(kGamma))));
    }
    case Curve::kPerceptual: {
      using namespace perceptual;
      // The upper two pieces share one exponential.
      const auto is_high = hn::Gt(x, splat(kX1 / kRange));
      const Vector high = hn::MulSub(x, splat(kRange / kE), splat(kG / kE));
      const Vector middle =
          hn::Mul(logarithm(hn::MulSub(x, splat(kRange / kB), splat(kD / kB))), splat(1 / kC));
      const Vector upper =
          hn::Sub(exponential(hn::IfThenElse(is_high, high, middle)), hn::IfThenElseZero(is_high, splat(kF)));
      return hn::IfThenElse(hn::Le(x, splat(kX0 / kRange)), hn::Mul(x, splat(kRange / kA)), upper);
    }
    case Curve::kLogarithmic: return hn::Sub(exponential(hn::Mul(x, splat(kLogarithmicRange))), splat(1));
  }
  return x;
}

// Both work in place, on `count` values rounded up to whole vectors.
inline HWY_NOINLINE void encode_values(Transfer transfer, float scale, float* values, int count) {
  for (int i = 0; i < count; i += kLanes) {
    Vector v = hn::Mul(load(values + i), splat(scale));
    v = clean(v, transfer.is_signed ? -1 : 0, transfer.is_hdr ? FLT_MAX : 1);
    if (transfer.is_signed) v = hn::MulAdd(v, splat(0.5), splat(0.5));
    store(apply_curve(transfer.curve, v), values + i);
  }
}

inline HWY_NOINLINE void invert_values(Curve curve, float* values, int count) {
  for (int i = 0; i < count; i += kLanes) {
    const Vector v = invert_curve(curve, clean(load(values + i), 0, FLT_MAX));
    store(hn::Min(v, splat(FLT_MAX)), values + i);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// e^x and what follows from it. The polynomials are minimax fits, highest power first.
#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

template <class... Others>
HWY_INLINE Vector polynomial(Vector x, float highest, Others... others) {
  Vector sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(others))), ...);
  return sum;
}

// For whole numbers n from -160 to 160. It overflows and underflows as a product should.
HWY_INLINE Vector times_power_of_two(Vector x, Vector n) {
#if HWY_TARGET == HWY_AVX3
  return hn::MulByFloorPow2(x, n);
#else
  const auto power = [](IntegerVector exponent) HWY_ATTR {
    return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(kIntegers, 127))));
  };
  const IntegerVector whole = hn::ConvertInRangeTo(kIntegers, n);
  const IntegerVector half = hn::ShiftRight<1>(whole);
  return hn::Mul(hn::Mul(x, power(half)), power(hn::Sub(whole, half)));
#endif
}

// For x up to 0, or NaN; and as good up to 110. Within 2 ulp.
HWY_INLINE Vector exp_of_negative(Vector x) {
  // The first part of ln 2 is short enough for its product with n to be exact.
  constexpr float kLn2High = 0.693359375F;
  constexpr float kLn2Low = -2.12194440e-4F;
  x = at_least(x, splat(-110));
  const Vector n = hn::Round(hn::Mul(x, splat(1.44269504)));
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return times_power_of_two(
      polynomial(r, 0.00138145597F, 0.00836873558F, 0.0416683899F, 0.166665205F, 0.499999934F, 1.0F, 1.0F),
      n);
}

HWY_INLINE Vector exp(Vector x) { return exp_of_negative(at_most(x, splat(110))); }

// Added to this, n is rounded to a whole number, and the lowest bits become the exponent of 2^n.
constexpr float kExponentBias = kIntegerFloat + 127;

HWY_INLINE Vector power_of_two(Vector biased) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kIntegers, biased)));
}

// For x within a half of 0.
HWY_INLINE Vector exp2_of_fraction(Vector x) {
  return polynomial(x, 0.00132647269F, 0.00967151266F, 0.0555073374F, 0.240222421F, 0.693146978F, 1.0F);
}

// For x up to 0, or NaN, in half the instructions. It is 0 below 1e-38, and its error is that of rounding x.
HWY_INLINE Vector quick_exp_of_negative(Vector x) {
  constexpr double kLog2E = 1.4426950408889634;
  x = at_least(x, splat(-127 / kLog2E));
  const Vector biased = hn::MulAdd(x, splat(kLog2E), splat(kExponentBias));
  return hn::Mul(exp2_of_fraction(hn::MulSub(x, splat(kLog2E), hn::Sub(biased, splat(kExponentBias)))),
                 power_of_two(biased));
}

// Past this many deviations the normal distribution's tail is under 1e-9.
constexpr float kLongestTail = 6;

// The share of the normal distribution above x, for x from 0 to kLongestTail. It and x times it are within
// 1e-7.
HWY_INLINE Vector normal_tail(Vector x) {
  const Vector log2 = polynomial(x, -1.24389145e-06F, 2.06827137e-05F, -0.000100300005F, -0.000333842803F,
                                 0.0073015855F, -0.0526433941F, -0.459167209F, -1.15110885F, -1.0F);
  const Vector biased = hn::Add(log2, splat(kExponentBias));
  return hn::Mul(exp2_of_fraction(hn::Sub(log2, hn::Sub(biased, splat(kExponentBias)))),
                 power_of_two(biased));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(kLongestTail));
  return hn::NegMulAdd(size, normal_tail(size), at_least(x, splat(0)));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector near = hn::Mul(x, polynomial(hn::Mul(x, x), 7.88912283e-05F, -0.000802084227F, 0.00518953545F,
                                            -0.0268544446F, 0.112836002F, -0.376126271F, 1.12837917F));
  const Vector tail = normal_tail(at_most(hn::Mul(size, splat(1.41421356237)), splat(kLongestTail)));
  return hn::IfThenElse(hn::Lt(size, splat(1)), near,
                        hn::CopySign(hn::NegMulAdd(splat(2), tail, splat(1)), x));
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = quick_exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), small, splat(1)), hn::Add(small, splat(1)));
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

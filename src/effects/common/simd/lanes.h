// Indices, colours and halves, for the kernels that have a pixel in each lane.
#pragma once

#include "backends/cpu/kernels/spans.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

HWY_INLINE IntegerVector whole(int value) { return hn::Set(kIntegers, value); }
HWY_INLINE Vector to_floats(IntegerVector v) { return hn::ConvertTo(kFloats, v); }
// The nearest index from 0 to side - 1.
HWY_INLINE IntegerVector inside(IntegerVector v, int side) {
  return hn::Min(hn::Max(v, whole(0)), whole(side - 1));
}

struct Colors {
  Vector r;
  Vector g;
  Vector b;

  [[nodiscard]] HWY_INLINE Vector mean() const { return (r + g + b) * splat(1.0 / 3); }
  [[nodiscard]] HWY_INLINE Colors abs() const { return {hn::Abs(r), hn::Abs(g), hn::Abs(b)}; }
  HWY_INLINE Colors operator+(const Colors& other) const { return {r + other.r, g + other.g, b + other.b}; }
  HWY_INLINE Colors operator-(const Colors& other) const { return {r - other.r, g - other.g, b - other.b}; }
  HWY_INLINE Colors operator*(const Colors& other) const { return {r * other.r, g * other.g, b * other.b}; }
  HWY_INLINE Colors operator/(const Colors& other) const { return {r / other.r, g / other.g, b / other.b}; }
};

HWY_INLINE Colors grey(Vector v) { return {v, v, v}; }
HWY_INLINE Colors lesser(const Colors& a, const Colors& b) {
  return {hn::Min(a.r, b.r), hn::Min(a.g, b.g), hn::Min(a.b, b.b)};
}
HWY_INLINE Colors greater(const Colors& a, const Colors& b) {
  return {hn::Max(a.r, b.r), hn::Max(a.g, b.g), hn::Max(a.b, b.b)};
}
HWY_INLINE Colors clamped(const Colors& v, const Colors& low, const Colors& high) {
  return lesser(greater(v, low), high);
}

// These two widen a finite half: they move its fields into a float's, and correct the exponent. A subnormal
// half may read as 0.
HWY_INLINE Vector high_half(IntegerVector words) {
  return hn::BitCast(kFloats, hn::And(hn::ShiftRight<3>(words), whole(static_cast<int32_t>(0x8FFFE000)))) *
         splat(0x1p112);
}
HWY_INLINE Vector low_half(IntegerVector words) { return high_half(hn::ShiftLeft<16>(words)); }

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

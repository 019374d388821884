// Every mf::Function on floats. A GPU's own division, logarithm and sine are a few units in the last place
// out, or have only an absolute error bound, so those are built here. Compile with -fp-mode precise.
import activation;
import elements;
import function_names;
import halves;
import wide;

#include "unrolled.slang"

static const float kLn2 = 0.693147181;
static const float kPi = 3.14159265;

// Moves an estimate of a / b by `share` of its error. That is found in integers, since WGSL cannot forbid a
// driver to fuse or rearrange floats. It is a few units in the last place, so 32 bits of the product will do.
float4 refined(float4 estimate, float4 a, float4 b, float share) {
  const uint4 bits = asuint(estimate);
  const uint4 exponent = bits >> 23 & 255;
  const uint4 of_a = asuint(a) >> 23 & 255;
  const uint4 of_b = asuint(b) >> 23 & 255;
  const uint4 shift = of_a + 150 - of_b - exponent;
  const uint4 digits = bits & 0x7FFFFF | 0x800000;
  const uint4 divisor = asuint(b) & 0x7FFFFF | 0x800000;
  const int4 rest = int4(((asuint(a) & 0x7FFFFF | 0x800000) << (shift & 31)) - digits * divisor);
  const float4 last_place = asfloat((bits & 0xFF800000u) - (23 << 23));
  const bool4 are_normal = (of_a - 1 < 254) & (of_b - 1 < 254) & (exponent - 24 < 231) & (shift < 32);
  return select(are_normal, (float4(digits) + share * float4(rest) / float4(divisor)) * last_place, estimate);
}

float4 divide(float4 a, float4 b) { return refined(a / b, a, b, 1); }

float4 square_root(float4 x) {
  const float4 root = sqrt(x);
  return select(x < 0, not_a_number(), refined(root, x, root, 0.5));
}

// log(1 + u), for u from -0.3 to 1.
float4 log_one_plus(float4 u) {
  const float4 s = u / (2 + u);
  const float4 t = s * s;
  return 2 * s +
         s * t * (2.0 / 3 + t * (2.0 / 5 + t * (2.0 / 7 + t * (2.0 / 9 + t * (2.0 / 11 + t * (2.0 / 13))))));
}

float4 logarithm(float4 x) {
  const bool4 is_subnormal = asuint(x) < 0x800000;
  const int4 bits = asint(select(is_subnormal, float4(asuint(x)), x));
  const int4 exponent = (bits - asint(0.70710678)) >> 23;
  const float4 result = float4(exponent - select(is_subnormal, 149, 0)) * kLn2 +
                        log_one_plus(asfloat(bits - (exponent << 23)) - 1);
  return select((asuint(x) << 1) == 0, -infinity(),
                select(asint(x) < 0, not_a_number(), select(is_finite(x), result, x)));
}

// The binary digits of 2 / pi, after a word of zeros.
static const uint kTwoOverPi[8] = { 0,           0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                                    0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu };

uint digits_of_two_over_pi(uint first) {
  return kTwoOverPi[first / 32] << first % 32 | kTwoOverPi[first / 32 + 1] >> 1 >> (31 - first % 32);
}

// sin(x + quarters pi / 2), for x not negative. Whole turns overflow out of an integer product, so any size
// of x is reduced exactly.
float sine(float x, uint quarters) {
  if (x > 0.78) {
    const uint digits = asuint(x) & 0x7FFFFF | 0x800000;
    const uint first = (asuint(x) >> 23) - 120;
    Wide turns =
        wide_product(Wide(digits, 0), Wide(digits_of_two_over_pi(first + 32), digits_of_two_over_pi(first)));
    turns = wide_sum(turns, Wide(unsigned_product(digits, digits_of_two_over_pi(first + 64)).y, 0));
    const uint nearest = (turns.y + 0x20000000) >> 30;
    quarters += nearest;
    x = wide_to_float(Wide(turns.x, turns.y - (nearest << 30))) * (6.28318531 / 18446744073709551616.0);
  }
  const float t = x * x;
  const float value = (quarters & 1) == 0
                          ? x + x * t * (-1.0 / 6 + t * (1.0 / 120 + t * (-1.0 / 5040 + t * (1.0 / 362880))))
                          : 1 + t * (-1.0 / 2 + t * (1.0 / 24 + t * (-1.0 / 720 + t * (1.0 / 40320))));
  return (quarters & 2) == 0 ? value : -value;
}

float4 sines(float4 x, uint quarters) {
  float4 values;
  [unroll]
  for (int i = 0; i < 4; ++i) values[i] = sine(abs(x[i]), quarters);
  return select(is_finite(x), select((x < 0) & (quarters == 0), -values, values), not_a_number());
}

float4 error_function(float4 x) {
  const float4 t = x * x;
  const float4 series =
      1.12837917 * x *
      (1 + t * (-1.0 / 3 + t * (1.0 / 10 + t * (-1.0 / 42 + t * (1.0 / 216 - t * (1.0 / 1320))))));
  return select(t < 0.25, series, with_sign_of(1 - 2 * normal_tail(min(abs(x) * 1.41421356, 20)), x));
}

// Has the sign of a. Long division on the significands, eight bits a turn. The turns are unrolled because
// Mesa never unrolls a loop around one of unknown length, and would keep the whole of map.slang's
// interpreter.
float4 remainder_of(float4 a, float4 b) {
  const uint4 a_size = asuint(a) & 0x7FFFFFFF;
  const uint4 b_size = asuint(b) & 0x7FFFFFFF;
  const uint4 a_exponent = max(a_size >> 23, 1);
  const uint4 b_exponent = max(b_size >> 23, 1);
  const uint4 divisor = max(b_size - ((b_exponent - 1) << 23), 1);
  const int4 gap = int4(a_exponent) - int4(b_exponent);
  const int widest_gap = max(max(gap.x, gap.y), max(gap.z, gap.w));
  uint4 rest = (a_size - ((a_exponent - 1) << 23)) % divisor;
  UNROLLED_UNLESS_WGSL
  for (int done = 0; done < 256; done += 8) {
    if (done < widest_gap)
      rest = (rest << uint4(clamp(gap - done, 0, 8))) % divisor;
  }
  const float4 size = float4(rest) * (1.0 / 8388608) * asfloat(b_exponent << 23);
  return select((a_size >= 0x7F800000) | (b_size > 0x7F800000) | (b_size == 0), not_a_number(),
                select(a_size < b_size, a, asfloat(asuint(size) | (asuint(a) & 0x80000000u))));
}

float4 power(float4 x, float4 y) {
  const bool4 is_whole = floor(y) == y;
  const bool4 is_odd = is_whole & (floor(y / 2) != y / 2);
  float4 size = exp(y * logarithm(abs(x)));
  // Small whole powers are multiplied out, which is exact wherever the result is.
  const uint4 count = uint4(min(abs(y), 32));
  float4 product = 1;
  float4 factor = abs(x);
  [ForceUnroll]
  for (int bit = 0; bit < 5; ++bit) {
    product = select((count >> bit & 1) != 0, product * factor, product);
    factor *= factor;
  }
  size = select(is_whole & (count < 32), select(y < 0, divide(1, product), product), size);
  size = select(abs(x) == 1, 1.0, select(y == 0.5, square_root(abs(x)), size));
  const bool4 has_no_value = is_nan(x) | is_nan(y) | ((x < 0) & is_finite(x) & !is_whole);
  const bool4 is_one = (asuint(x) == asuint(1.0)) | ((asuint(y) << 1) == 0);
  return select(is_one, 1.0,
                select(has_no_value, not_a_number(), select(is_odd, with_sign_of(size, x), size)));
}

// For functions that leave the origin with the slope 1. This keeps subnormal numbers and the sign of 0.
float4 keep_tiny(float4 x, float4 result) { return select(abs(x) < 3e-8, x, result); }

float4 logarithm_of_one_plus(float4 x) {
  return select((x > -0.29) & (x < 1), log_one_plus(x), logarithm(1 + x));
}

// The angle of the point (x, y), where neither is negative. The series is for up to an eighth of pi.
float4 angle_of(float4 y, float4 x) {
  const bool4 is_steep = y > 2.41421356 * x;
  const bool4 is_flat = y < 0.41421356 * x;
  const float4 s =
      select(is_steep, -x, select(is_flat, y, y - x)) / select(is_steep, y, select(is_flat, x, y + x));
  const float4 t = s * s;
  const float4 tail = 1.0 / 9 + t * (-1.0 / 11 + t * (1.0 / 13 + t * (-1.0 / 15 + t * (1.0 / 17))));
  return select(is_steep, float4(kPi / 2), select(is_flat, float4(0), float4(kPi / 4))) +
         (s + s * t * (-1.0 / 3 + t * (1.0 / 5 + t * (-1.0 / 7 + t * tail))));
}

float4 inverse_sine(float4 x, bool is_cosine) {
  const float4 size = abs(x);
  const float4 other = sqrt(max((1 - size) * (1 + size), 0));
  const float4 angle = angle_of(is_cosine ? other : size, is_cosine ? size : other);
  return select(size > 1, not_a_number(),
                is_cosine ? select(x < 0, kPi - angle, angle) : with_sign_of(angle, x));
}

float4 hyperbolic_sine(float4 x, bool is_cosine) {
  const float4 grown = exp_minus_one(min(abs(x), 10));
  const float4 near = is_cosine ? (grown + 1) / 2 + 0.5 / (grown + 1) : (grown + grown / (grown + 1)) / 2;
  // e^x overflows before its half does.
  const float4 size = select(abs(x) < 10, near, exp(abs(x) - 1) * 1.35914091);
  return is_cosine ? size : with_sign_of(size, x);
}

float4 inverse_hyperbolic_sine(float4 x, bool is_cosine) {
  // From here on the result is log 2x, and the squares would soon overflow.
  const bool4 is_far = abs(x) > 1e5;
  const float4 t = is_cosine ? max(x - 1, 0) : abs(x);
  const float4 above_one = is_cosine ? t + sqrt(t * (t + 2)) : t + t * t / (1 + sqrt(1 + t * t));
  const float4 size = logarithm_of_one_plus(select(is_far, abs(x) - 1, above_one)) + float4(is_far) * kLn2;
  return is_cosine ? select(x < 1, not_a_number(), size) : with_sign_of(size, x);
}

float4 inverse_hyperbolic_tangent(float4 x) {
  const float4 size = logarithm_of_one_plus(2 * abs(x) / (1 - abs(x))) / 2;
  return select(abs(x) > 1, not_a_number(), with_sign_of(select(abs(x) == 1, infinity(), size), x));
}

[ForceInline]
float4 apply_to_one(int function, float4 x, float a, float b) {
  switch (function) {
    case kNeg: return asfloat(asuint(x) ^ 0x80000000u);
    case kAbs: return abs(x);
    case kSign: return float4(x > 0) - float4(x < 0);
    case kFloor: return floor(x);
    case kCeil: return ceil(x);
    case kRound: return round_to_even(x);
    case kTruncate: return trunc(x);
    case kToHalf: return widen_halves(to_half_pairs(x));
    case kSqrt: return square_root(x);
    case kReciprocal: return divide(1, x);
    case kExp: return exp(x);
    case kLog: return logarithm(x);
    case kSin:
    case kCos: return sines(x, uint(function == kCos));
    case kErf: return error_function(x);
    case kSoftplus: return max(x, 0) + log_one_plus(exp(-abs(x)));
    case kAffine: return a * x + b;
    case kElu: return select(x < 0, a * exp_minus_one(x), x);
    case kSoftsign: return divide(x, abs(x) + 1);
    case kScaledTanh: return a * hyperbolic_tangent(b * x);
    case kLog1p: return keep_tiny(x, logarithm_of_one_plus(x));
    case kExpm1: return keep_tiny(x, exp_minus_one(x));
    case kAsin:
    case kAcos: return inverse_sine(x, function == kAcos);
    case kAtan: return with_sign_of(angle_of(min(abs(x), 1e20), 1), x);
    case kSinh:
    case kCosh: return hyperbolic_sine(x, function == kCosh);
    case kAsinh:
    case kAcosh: return inverse_hyperbolic_sine(x, function == kAcosh);
    case kAtanh: return inverse_hyperbolic_tangent(x);
    default: return activate(function, x, a, b);
  }
}

// Not inlined, so that WGSL holds one copy for all of an expression's instructions.
float4 apply(int function, float4 x, float4 y, float4 z, float a, float b) {
  const bool4 has_nan = is_nan(x) | is_nan(y);
  switch (function) {
    case kIsNan: return float4(is_nan(x));
    case kThresholdedRelu: return select(!is_nan(x) & (x > a), x, 0.0);
    case kAdd: return x + y;
    case kSub: return x - y;
    case kMul: return x * y;
    case kDiv: return divide(x, y);
    case kModulo:
    case kRemainder: {
      const float4 rest = remainder_of(x, y);
      return select((function == kModulo) & (rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest);
    }
    case kPow: return power(x, y);
    case kMin: return select(has_nan, not_a_number(), min(x, y));
    case kMax: return select(has_nan, not_a_number(), max(x, y));
    case kEqual: return float4(!has_nan & (x == y));
    case kLess: return float4(!has_nan & (x < y));
    case kLessOrEqual: return float4(!has_nan & (x <= y));
    case kWhere: return select((asuint(x) << 1) != 0, y, z);
    default: return select(is_nan(x), x, apply_to_one(function, x, a, b));
  }
}

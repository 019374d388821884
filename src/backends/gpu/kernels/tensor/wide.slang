// 64-bit integers in two's complement, as a low and a high word.

typealias Wide = uint2;

Wide widen(int value) { return Wide(uint(value), uint(value >> 31)); }
bool is_negative(Wide a) { return int(a.y) < 0; }
bool is_zero(Wide a) { return (a.x | a.y) == 0; }
bool is_below(Wide a, Wide b) { return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x)); }  // Without signs.
bool is_less(Wide a, Wide b) { return is_below(a ^ Wide(0, 0x80000000u), b ^ Wide(0, 0x80000000u)); }

Wide wide_sum(Wide a, Wide b) {
  const uint low = a.x + b.x;
  return Wide(low, a.y + b.y + uint(low < a.x));
}
Wide wide_difference(Wide a, Wide b) { return Wide(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
Wide negated_if(Wide a, bool negates) { return negates ? wide_difference(Wide(0), a) : a; }
Wide magnitude_of(Wide a) { return negated_if(a, is_negative(a)); }

struct Halves<T> {
  T low;
  T high;
};

Wide unsigned_product(uint a, uint b) {
#ifdef WGSL
  const uint first = (a >> 16) * (b & 0xFFFF) + ((a & 0xFFFF) * (b & 0xFFFF) >> 16);
  const uint second = (a & 0xFFFF) * (b >> 16) + (first & 0xFFFF);
  return Wide(a * b, (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16));
#else
  const Halves<uint> product = spirv_asm { result : $$Halves<uint> = OpUMulExtended $a $b };
  return Wide(product.low, product.high);
#endif
}

// `b` is not negative.
Wide signed_product(int a, int b) {
#ifdef WGSL
  return unsigned_product(uint(a), uint(b)) - Wide(0, uint((a >> 31) & b));
#else
  const Halves<int> product = spirv_asm { result : $$Halves<int> = OpSMulExtended $a $b };
  return Wide(uint(product.low), uint(product.high));
#endif
}

Wide wide_product(Wide a, Wide b) { return unsigned_product(a.x, b.x) + Wide(0, a.x * b.y + a.y * b.x); }

// By 1 to 63 places, keeping the sign.
Wide shifted_right(Wide a, uint places) {
  if (places >= 32)
    return widen(int(a.y) >> (places - 32));
  return Wide(a.x >> places | a.y << (32 - places), uint(int(a.y) >> places));
}

// Without signs: the quotient, then the remainder. The divisor is 1 to 2^63.
uint4 wide_division(Wide a, Wide b) {
  if ((a.y | b.y) == 0)
    return uint4(a.x / b.x, 0, a.x % b.x, 0);
  uint4 both = uint4(a, 0, 0);
  [loop]
  for (int bit = 0; bit < 64; ++bit) {
    both = both << 1 | uint4(0, both.xyz >> 31);
    if (!is_below(both.zw, b))
      both = uint4(both.x | 1, both.y, wide_difference(both.zw, b));
  }
  return both;
}

float wide_to_float(Wide a) {
  const Wide size = magnitude_of(a);
  float result = float(size.x);
  if (size.y != 0) {
    // The top 32 bits, with the last one set if any below them is, round as the whole number does.
    const uint spare = 31 - firstbithigh(size.y);
    const uint top = size.y << spare | size.x >> 1 >> (31 - spare) | uint((size.x << spare) != 0);
    result = float(top) * asfloat((127 + 32 - spare) << 23);
  }
  return is_negative(a) ? -result : result;
}

// Towards zero, stopping at the limits. Not for NaN.
Wide float_to_wide(float value) {
  const float size = abs(value);
  if (size >= 9223372036854775808.0)
    return value < 0 ? Wide(0, 0x80000000u) : Wide(0xFFFFFFFFu, 0x7FFFFFFF);
  const float high = floor(size * (1.0 / 4294967296.0));
  return negated_if(Wide(uint(size - high * 4294967296.0), uint(high)), value < 0);
}

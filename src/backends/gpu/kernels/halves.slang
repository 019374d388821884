// Conversions that need no fp16 feature of the device.

static const uint kLargestHalf = 0x7BFF;
static const uint kInfiniteHalf = 0x7C00;

// By hand, since a device's own conversion may round towards zero. A finite value that is too large gives
// the bits `overflow`.
uint narrow_to_half(float value, uint overflow) {
  const uint magnitude = asuint(value) & 0x7FFFFFFF;
  uint bits = (magnitude - (112 << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  if (magnitude < 113 << 23)
    bits = uint(round(asfloat(magnitude) * 16777216));
  bits = magnitude > 0x7F800000 ? 0x7E00 : min(bits, magnitude == 0x7F800000 ? kInfiniteHalf : overflow);
  return bits | (asuint(value) >> 16 & 0x8000);
}

// By hand in WGSL, which leaves its own conversion of NaN and infinity undefined.
float widen_half(uint bits) {
#ifdef WGSL
  const uint magnitude = bits & 0x7FFF;
  const uint bias = magnitude >= 0x7C00 ? 224 << 23 : 112 << 23;
  const uint wide = magnitude < 0x400 ? asuint(float(magnitude) / 16777216) : (magnitude << 13) + bias;
  return asfloat(wide | (bits & 0x8000) << 16);
#else
  return unpackHalf2x16ToFloat(bits).x;
#endif
}

float4 widen_halves(uint2 words) {
#ifdef WGSL
  return { widen_half(words.x), widen_half(words.x >> 16), widen_half(words.y), widen_half(words.y >> 16) };
#else
  return float4(unpackHalf2x16ToFloat(words.x), unpackHalf2x16ToFloat(words.y));
#endif
}

float4 round_to_even(float4 x) {
#ifdef WGSL
  return round(x);
#else
  return rint(x);
#endif
}

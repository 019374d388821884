// Floats that may be NaN or infinite.

static const float kLargestFloat = 3.402823466e38;

// By the bits, because compilers may assume that floats are never NaN, and WGSL has no test for it.
bool is_finite(float value) { return (asuint(value) & 0x7FFFFFFF) < 0x7F800000; }

float clean(float value, float low, float high) {
  const uint magnitude = asuint(value) & 0x7FFFFFFF;
  const uint finite = magnitude > 0x7F800000 ? 0 : asuint(value) - (magnitude == 0x7F800000 ? 1 : 0);
  return clamp(asfloat(finite), low, high);
}

// The maximum for ReLU and pooling. A device's own may drop a NaN.

float4 maximum_or_nan(float4 a, float4 b) {
  return select(((asuint(a) & 0x7FFFFFFF) > 0x7F800000) | (a > b), a, b);
}

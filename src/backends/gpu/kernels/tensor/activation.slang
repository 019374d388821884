// The functions that may follow a sum. Each keeps its relative accuracy near zero.
import function_names;

static const float kLog2E = 1.44269504;

// e^x - 1
float4 exp_minus_one(float4 x) {
  const float4 series =
      x + x * x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720)))));
  return select(abs(x) < 0.25, series, exp(x) - 1);
}

// Unlike min and max, comparisons let a NaN through.
#ifdef WGSL
// WGSL may assume that there are no NaNs, and NVIDIA's driver then makes min and max of the plain forms.
bool4 is_number(float4 x) { return (asuint(x) & 0x7FFFFFFF) <= 0x7F800000; }
float4 at_most(float4 x, float limit) { return select(is_number(x) & (x > limit), limit, x); }
float4 at_least(float4 x, float limit) { return select(is_number(x) & (x < limit), limit, x); }
#else
float4 at_most(float4 x, float limit) { return select(x > limit, limit, x); }
float4 at_least(float4 x, float limit) { return select(x < limit, limit, x); }
#endif

float4 with_sign_of(float4 magnitude, float4 x) {
  return asfloat(asuint(magnitude) | (asuint(x) & 0x80000000u));
}

float4 hyperbolic_tangent(float4 x) {
  const float4 grown = exp_minus_one(2 * at_most(abs(x), 10));
  return with_sign_of(grown / (grown + 2), x);
}

float4 sigmoid(float4 x) { return 1 / (1 + exp(-x)); }

// The share of the standard normal distribution above z, for z from 0 to 20. The polynomial is a
// least-squares fit on [0, 6] to what its logarithm adds to the density's; there the relative error is 2e-7
// to 3e-6.
float4 normal_tail(float4 z) {
  const float4 t = min(z, 6);
  float4 fit = t * -2.08501754e-8 + 6.54053512e-7;
  fit = ((fit * t - 8.77173649e-6) * t + 6.36841148e-5) * t - 2.3585676e-4;
  fit = ((fit * t - 9.01650493e-5) * t + 7.05559917e-3) * t - 5.25129969e-2;
  fit = ((fit * t + 0.262149169) * t - 1.15110656) * t - 1;
  return exp2(fit - (kLog2E / 2) * z * z);
}

// For results in fp16: half the work, from a fit like normal_tail's, with an error below 1e-6.
float4 short_gelu(float4 x) {
  const float4 z = min(abs(x), 6);
  return at_least(x, 0) -
         z * exp2(((((-0.000487618124 * z + 0.00719433453) * z - 0.0521316092) * z - 0.459620063) * z -
                   1.1509823) *
                      z -
                  1.00000508);
}

[ForceInline]
float4 activate(int function, float4 x, float a, float b) {
  if (function == kClip)
    return at_most(at_least(x, a), b);
  if (function == kLeakyRelu)
    return select(x < 0, a * x, x);
  if (function == kHardSigmoid)
    return at_most(at_least(a * x + b, 0), 1);
  if (function == kHardSwish)
    return x * saturate(x * (1.0 / 6) + 0.5);
  if (function == kSigmoid)
    return sigmoid(x);
  if (function == kSilu)
    return x * sigmoid(x);
  if (function == kTanh)
    return hyperbolic_tangent(x);
  if (function == kGelu) {
    const float4 z = min(abs(x), 20);
    return at_least(x, 0) - z * normal_tail(z);
  }
  if (function == kGeluTanh)
    return x * sigmoid(x * (1.59576912 + 0.0713548163 * x * x));
  return x;
}

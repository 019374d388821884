// The curves of effects/denoise/transfer.h.
import finite;
import gamut;

// ../on_gpu.cpp packs these: the curve in the low two bits, then flags.
struct Transfer {
  int bits;

  int curve() { return bits & 3; }
  bool is_hdr() { return (bits & 4) != 0; }
  bool is_signed() { return (bits & 8) != 0; }
  bool is_scaled() { return (bits & 16) != 0; }
  bool is_alpha() { return (bits & 32) != 0; }
  bool is_desaturated() { return (bits & 64) != 0; }
  bool overflows_halves() { return (bits & 128) != 0; }
};

static const int kSrgb = 1;
static const int kPerceptual = 2;
static const int kLogarithmic = 3;

static const float kA = 1412.83765;
static const float kB = 1.64593172;
static const float kC = 0.431384981;
static const float kD = -0.00294139609;
static const float kE = 0.192653254;
static const float kF = 0.00626026094;
static const float kG = 0.998620152;
static const float kPerceptualRange = 3.13511904;
static const float kLogarithmicRange = 11.0898818;

float apply_curve(int curve, float y) {
  if (curve == kSrgb)
    return y <= 0.0031308 ? 12.92 * y : 1.055 * pow(y, 1 / 2.4) - 0.055;
  // The series keeps the digits that 1 + y would round away.
  if (curve == kLogarithmic)
    return (y < 0.02 ? y * (1 - y * (0.5 - y / 3)) : log(1 + y)) / kLogarithmicRange;
  if (curve != kPerceptual)
    return y;
  if (y <= 1.57945760e-6)
    return kA / kPerceptualRange * y;
  return (y <= 3.22087631e-2 ? kB * pow(y, kC) + kD : kE * log(y + kF) + kG) / kPerceptualRange;
}

float invert_curve(int curve, float x) {
  if (curve == kSrgb)
    return x <= 0.04045 ? x / 12.92 : pow((x + 0.055) / 1.055, 2.4);
  if (curve == kLogarithmic) {
    const float t = x * kLogarithmicRange;
    return t < 0.02 ? t * (1 + t * (0.5 + t / 6)) : exp(t) - 1;
  }
  if (curve != kPerceptual)
    return x;
  const float p = x * kPerceptualRange;
  if (p <= 2.23151711e-3)
    return p / kA;
  return p <= 0.370974749 ? pow((p - kD) / kB, 1 / kC) : exp((p - kG) / kE) - kF;
}

float3 encode_pixel(Transfer transfer, float3 pixel, float scale, float3 desaturation) {
  if (transfer.is_desaturated() && is_needed(desaturation))
    pixel = desaturated(pixel, desaturation);
  float3 result;
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) {
    const float scaled = transfer.is_scaled() ? pixel[c] * scale : pixel[c];
    const float value = clean(scaled, transfer.is_signed() ? -1 : 0, transfer.is_hdr() ? kLargestFloat : 1);
    result[c] = apply_curve(transfer.curve(), transfer.is_signed() ? value * 0.5 + 0.5 : value);
  }
  return result;
}

float3 decode_pixel(Transfer transfer, float3 blocked, float scale, float3 desaturation, bool is_grey) {
  float3 pixel;
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) pixel[c] = invert_curve(transfer.curve(), clean(blocked[c], 0, kLargestFloat));
  if (transfer.is_desaturated() && is_needed(desaturation))
    pixel = resaturated(pixel, desaturation);
  if (is_grey)
    pixel.x = (pixel.x + pixel.y + pixel.z) / 3;
  if (transfer.is_signed())
    pixel = max(2 * pixel - 1, -1);
  if (!transfer.is_hdr())
    pixel = min(pixel, 1);
  if (transfer.is_scaled())
    pixel *= 1 / scale;
  return pixel;
}

// The curves between an image's values and a denoising network's.
#pragma once

namespace mf {

enum class Curve { kIdentity, kSrgb, kPerceptual, kLogarithmic };

// Encoding a value v:  v *= scale;  NaN becomes 0;  clamp to [is_signed ? -1 : 0, is_hdr ? FLT_MAX : 1];
// if signed, v = v/2 + 1/2;  apply the curve.
// Decoding:  NaN becomes 0;  clamp to [0, FLT_MAX];  invert the curve;  for one channel, take the mean of
// three;  if signed, v = max(2v - 1, -1);  unless HDR, v = min(v, 1);  v *= 1/scale;
// clamp to the largest finite value of the output's type, unless Decode::overflows_halves.
// Desaturation (effects/common/gamut.h) comes before all of encoding, and is undone right after the curve is.
struct Transfer {
  Curve curve = Curve::kIdentity;
  bool is_hdr = false;
  bool is_signed = false;
};

// As mf_normal_encoding. A stored normal is repaired, then has NaN as 0, is clamped to its range, and is
// decoded.
enum class NormalEncoding { kSigned, kUnorm, kOctahedral, kOctahedralUnorm };

namespace srgb {
constexpr double kSlope = 12.92;
constexpr double kLinearEnd = 0.0031308;
constexpr double kEncodedLinearEnd = 0.04045;
constexpr double kGamma = 2.4;
constexpr double kOffset = 0.055;
}  // namespace srgb

// The perceptually uniform curve: A y up to kY0, then B y^C + D up to kY1, then E ln(y + F) + G, all
// divided by kRange, its value at 65504. kX0 and kX1 are the undivided values at the two joints.
namespace perceptual {
constexpr double kA = 1412.83765;
constexpr double kB = 1.64593172;
constexpr double kC = 0.431384981;
constexpr double kD = -0.00294139609;
constexpr double kE = 0.192653254;
constexpr double kF = 0.00626026094;
constexpr double kG = 0.998620152;
constexpr double kY0 = 1.57945760e-6;
constexpr double kY1 = 3.22087631e-2;
constexpr double kX0 = 2.23151711e-3;
constexpr double kX1 = 0.370974749;
constexpr double kRange = 3.13511904;
}  // namespace perceptual

// The logarithmic curve is ln(1 + y) / ln(65505).
constexpr double kLogarithmicRange = 11.0898818;

}  // namespace mf

// What a file's numbers mean as colours, where the file says so.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "image/pixels.h"

namespace midframe::tool {

// CIE x and y of red, green, blue and white.
using Primaries = std::array<float, 8>;

constexpr Primaries kRec709{0.64F, 0.33F, 0.30F, 0.60F, 0.15F, 0.06F, 0.3127F, 0.3290F};
constexpr Primaries kRec2020{0.708F, 0.292F, 0.170F, 0.797F, 0.131F, 0.046F, 0.3127F, 0.3290F};
constexpr Primaries kDisplayP3{0.680F, 0.320F, 0.265F, 0.690F, 0.150F, 0.060F, 0.3127F, 0.3290F};
constexpr Primaries kAdobeRgb{0.64F, 0.33F, 0.21F, 0.71F, 0.15F, 0.06F, 0.3127F, 0.3290F};
constexpr Primaries kCieXyz{1, 0, 0, 1, 0, 0, 1.0F / 3, 1.0F / 3};

// How linear light is stored.
struct Transfer {
  enum class Kind { kPower, kSrgb, kPq, kHlg };

  Kind kind = Kind::kPower;
  float exponent = 1;  // light is the stored value to this power

  bool operator==(const Transfer&) const = default;
};
constexpr Transfer kLinearTransfer{};
constexpr Transfer kSrgbTransfer{Transfer::Kind::kSrgb};

struct Curve {
  std::function<float(float)> decode;  // to linear light
  std::function<float(float)> encode;
};

struct ColorSpace {
  // One for each component. None for the usual curve, which is sRGB's for integers and linear for floats.
  std::vector<Curve> curves = {};
  // Takes linear light. Empty where the primaries are Rec. 709's already.
  std::function<void(Pixels&)> to_rec709 = {};
  std::optional<Primaries> primaries = {};  // where the file gave them as such
  Bytes profile = {};                       // ICC; empty where none can describe the space
  bool is_hdr = false;                      // even its integers go beyond white
  std::string unknown_name = {};            // where the file names a space that cannot be converted
};

float decode_srgb(float value);
float encode_srgb(float light);

// These three describe the samples of `part`. Like viewers, they pass over a description that makes no sense,
// for which they return null.
std::shared_ptr<const ColorSpace> color_space_of(const Part& part, const Primaries& primaries,
                                                 Transfer transfer);
std::shared_ptr<const ColorSpace> color_space_of_profile(const Part& part, ByteView profile);
// From the codes of ITU-T H.273.
std::shared_ptr<const ColorSpace> color_space_of_codes(const Part& part, int primaries, int transfer);

// For integers that have black at 16 and white at 235, as video has. `full` may be null.
std::shared_ptr<const ColorSpace> with_narrow_range(const Part& part,
                                                    const std::shared_ptr<const ColorSpace>& full);

// Whether integers of this space hold light as a float file does, rather than a picture made for a screen.
bool is_linear_or_hdr(const ColorSpace& space);

// Leaves linear light in Rec. 709's primaries. Colours outside them get negative components. Fails for
// an unknown space.
void convert_to_rec709(Pixels& pixels, const Part& source);

// Replaces the first four channels, which are amounts of ink, with sRGB. The profile may be empty.
void convert_cmyk(Part& part, ByteView profile);

}  // namespace midframe::tool

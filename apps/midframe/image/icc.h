// ICC profiles, through Little CMS. The demo page has its own definitions of these functions.
#pragma once

#include <Imath/ImathMatrix.h>

#include "image/color.h"

namespace midframe::tool {

// Either curves and colorants, or tables.
struct IccProfile {
  std::vector<Curve> curves = {};            // from 0 up; one for grey, else three
  Imath::M33d colorants = {};                // each row is a primary in XYZ
  std::function<void(Pixels&)> tables = {};  // from stored values to linear Rec. 709
};

// Nothing for a profile that cannot be used.
std::optional<IccProfile> read_icc(ByteView bytes, bool grey);

Bytes write_icc(const Primaries& primaries, Transfer transfer, bool grey);

// From four amounts of ink to a pixel, which it uses up. False, with the inks intact, where the profile is of
// no use.
bool apply_cmyk_icc(ByteView bytes, std::vector<float>& inks, Pixels& srgb);

// From CIELAB to linear Rec. 709, with negative components outside that gamut.
void convert_lab(Pixels& pixels);

}  // namespace midframe::tool

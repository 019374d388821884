// Which colour space the tags of an EXR or a PNG name, apart from any codec library.
#pragma once

#include "image/color.h"

namespace midframe::tool {

struct ExrColorTags {
  std::string interop_id;
  std::string ocio_name = {};  // from Arnold or Unreal, of a space in an OpenColorIO configuration
  std::optional<Primaries> chromaticities = {};
};

// The file's first part speaks for those that say nothing.
std::shared_ptr<const ColorSpace> exr_color_space(const Part& part, const ExrColorTags& own,
                                                  const ExrColorTags& first);

// The bodies of chunks, in the order of precedence that the PNG specification gives. Those absent are empty.
struct PngColorTags {
  ByteView codes;    // cICP
  ByteView profile;  // iCCP, decompressed
  bool says_srgb = false;
  ByteView chromaticities;  // cHRM
  ByteView gamma;           // gAMA
};

std::shared_ptr<const ColorSpace> png_color_space(const Part& part, const PngColorTags& tags);

}  // namespace midframe::tool

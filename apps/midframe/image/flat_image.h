// Makes an image of one layer, in any format, that looks as the layer did in its own file.
#pragma once

#include "image/pixels.h"

namespace midframe::tool {

// The image with only this layer's channels, and without their samples.
Image outline_of(const Image& image, const Layer& layer);

constexpr const char* kAlphaLoss = "alpha is left out: the output's format has none";

constexpr const char* kPixelAspectLoss = "the pixels are not square, which PFM has no way to say";
bool loses_pixel_aspect(const Part& part, FileFormat format);

constexpr const char* kOverscanLoss =
    "its overscan is cut off, since only EXR has pixels outside the display window";
bool has_overscan(const Part& part);

struct FlatFormat {
  FileFormat format = FileFormat::kExr;
  size_t channel_count = 3;  // Y, YA, RGB or RGBA
  SampleType type = SampleType::kFloat;
  IntegerCoding coding = IntegerCoding::kSrgb;  // with any other, the pixels are numbers rather than light
  bool is_premultiplied = false;                // of the pixels that are given
  bool converts_alpha = true;                   // between premultiplied and straight, as the format has it
  bool may_widen = true;                        // halves to floats, for values beyond their range
};

// `source` is the outline of the layer that the pixels came from. Where the file is of the same kind, its
// colour space, orientation and metadata stay. A wide-gamut profile also stays between integer files. All
// else becomes Rec. 709, in sRGB for integers and linear for floats.
Image make_flat_image(Pixels pixels, const Image& source, const FlatFormat& wanted);

}  // namespace midframe::tool

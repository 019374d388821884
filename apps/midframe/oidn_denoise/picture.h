// Image files as oidnDenoise sees them: one to three channels, of floats or halves.
#pragma once

#include <string>

#include "image/pixels.h"

namespace midframe::tool {

struct LoadedImage {
  Pixels pixels;
  bool has_halves = false;
  Image source = {.format = FileFormat::kPfm,
                  .parts = {make_flat_part({}, 3, SampleType::kFloat)}};  // its outline

  // Side by side in the picture's own type, top row first.
  [[nodiscard]] Bytes samples() const;
  void set_samples(ByteView bytes);
};

// `coding` is what the integers of a PNG, JPEG, TIFF or PPM file stand for. Failures name the file.
LoadedImage read_picture(const std::string& path, IntegerCoding coding);
Bytes encode_picture(const LoadedImage& picture, const std::string& path, IntegerCoding coding);

// Fails for a name that encode_picture cannot write.
void check_picture_extension(const std::string& path);

}  // namespace midframe::tool

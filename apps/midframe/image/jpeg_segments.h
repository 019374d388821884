// What a JPEG file holds beside its pixels, and how much of that stays true of new pixels.
#pragma once

#include "image/image.h"

namespace midframe::tool {

// Sets the image's metadata and orientation, and adds to its losses. Returns the first Exif segment, if any.
ByteView read_jpeg_segments(ByteView file, Image& image);

}  // namespace midframe::tool

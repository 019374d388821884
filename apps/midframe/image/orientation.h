// Cameras store pixels as the sensor had them, and say in Exif how to show them.
#pragma once

#include "image/image.h"

namespace midframe::tool {

// What comes before Exif data in a JPEG segment.
constexpr std::string_view kExifSignature("Exif\0\0", 6);

// `exif` may lack that signature. Gives kUpright where it says nothing, or nonsense.
int exif_orientation(ByteView exif);

// A camera that is set to Adobe RGB says so there too, and embeds no profile.
bool exif_says_adobe_rgb(ByteView exif);

// From the way that a file of this orientation stores a part to the way it is shown, and back.
void turn_upright(Part& part, int orientation);
void turn_back(Part& part, int orientation);

}  // namespace midframe::tool

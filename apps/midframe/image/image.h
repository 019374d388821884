// An image file in memory, with every sample as the file had it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace midframe::tool {

// The library's largest side, and twice the pixels of a 16384x16384 lightmap.
constexpr int64_t kMaxImageSide = 65536;
constexpr int64_t kMaxImagePixels = int64_t{1} << 29;
// For a file, and for all of its samples once decoded: an 8K frame with 500 float channels.
constexpr uint64_t kMaxImageBytes = uint64_t{64} << 30;

enum class FileFormat { kExr, kPfm, kPng, kJpeg, kTiff, kRadiance };

inline bool holds_alpha(FileFormat format) {
  return format == FileFormat::kExr || format == FileFormat::kPng || format == FileFormat::kTiff;
}

// kUint32 is for EXR's identifiers, which are only copied. The other integers stand for [0, 1]. Only TIFF has
// the last two types.
enum class SampleType { kUint8, kUint16, kHalf, kFloat, kUint32, kUnorm32, kDouble };

size_t size_of(SampleType type);
inline bool is_normalised(SampleType type) {
  return type == SampleType::kUint8 || type == SampleType::kUint16 || type == SampleType::kUnorm32;
}

struct Channel {
  std::string name;
  SampleType type = SampleType::kFloat;
  int x_sampling = 1;  // pixels to a sample; above 1 only in EXR
  int y_sampling = 1;
  Bytes samples = {};  // top row first, in the machine's byte order
};

inline bool holds_pixels(const Channel& channel) {
  return channel.type != SampleType::kUint32 && channel.x_sampling == 1 && channel.y_sampling == 1;
}

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

// Such as "1920x1080".
std::string describe(Size size);

struct Window {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  [[nodiscard]] size_t pixel_count() const { return static_cast<size_t>(width) * height; }
  bool operator==(const Window&) const = default;
};

constexpr double kCentimetresInAnInch = 2.54;

// Pixels to a unit of length, across and down.
struct Density {
  double x = 1;
  double y = 1;
  bool is_per_inch = false;  // else only their ratio counts

  [[nodiscard]] double pixel_aspect() const { return y / x; }
  bool operator==(const Density&) const = default;
};

// Square pixels, where the numbers make no sense.
Density checked_density(double x, double y, bool is_per_inch);
// For a format that counts up to `largest` pixels in a unit of so many inches. Where that would spoil the
// pixels' shape, the unit is given up.
Density in_whole_numbers(const Density& density, double inches, double largest);

// The first of the eight orientations of Exif and TIFF.
constexpr int kUpright = 1;

// What leads from an exposed picture back to the light that was measured.
struct Calibration {
  double white_luminance = 0;         // of (1, 1, 1), in candelas per square metre; 0 where unknown
  std::string color_correction = {};  // as a line of a Radiance header
};

struct ColorSpace;
struct ExrHeader;
struct TiffRest;
struct TiffTags;

struct Part {
  std::string name = {};
  Window window = {};
  std::vector<Channel> channels = {};
  std::shared_ptr<const ExrHeader> exr_header = {};  // every attribute of a part that came from an EXR
  std::shared_ptr<const ColorSpace> color = {};      // without one, sRGB integers or linear Rec. 709 floats
  Density density = {};
  Calibration calibration = {};
  std::vector<std::string> views = {};  // that the file declares; channels that name none are in the first
  std::vector<std::string> data_prefixes = {};  // channels whose names begin so are declared to be no colours
};

struct Image {
  FileFormat format = FileFormat::kExr;
  std::vector<Part> parts = {};  // several only in EXR
  Bytes metadata = {};           // PNG chunks or JPEG segments, to be written back as they are
  std::shared_ptr<const TiffTags> tiff_tags = {};
  int orientation = kUpright;         // of the file; decode_image and encode_image turn the pixels
  bool has_associated_alpha = false;  // TIFF's word for colour that is multiplied by it
  std::shared_ptr<const TiffRest> tiff_rest = {};  // holds only while the size and the channels stay
  std::vector<std::string> losses = {};            // of what it was made from, each as a sentence
  bool has_photoshop_layers = false;               // of which this is the composite
};

inline bool is_premultiplied(const Image& image) {
  return image.format == FileFormat::kExr || image.has_associated_alpha;
}

// Fails for a size beyond the limits above. Readers call it before they allocate.
Window checked_window(int64_t width, int64_t height);

// A part of zeros whose 1 to 4 channels are Y, YA, RGB or RGBA.
Part make_flat_part(const Window& window, size_t channel_count, SampleType type);

// Move one row between the channels of such a part and a row of whole pixels.
size_t row_bytes(const Part& part);
void set_row(Part& part, int y, const std::byte* pixels);
void get_row(const Part& part, int y, std::byte* pixels);

}  // namespace midframe::tool

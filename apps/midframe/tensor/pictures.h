// Pictures as a network's inputs, and its outputs as pictures.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/resize.h"
#include "tensor/array.h"

namespace midframe::tool {

enum class Layout { kChannelsFirst, kChannelsLast };
enum class Fit { kStretch, kCrop, kPad, kNone };
// What the network expects. The last two have Rec. 709's primaries, whatever the file's colour space.
enum class Encoding { kAsStored, kSrgb, kLinear };

// The letters of PictureInput::channels.
constexpr std::string_view kChannelLetters = "rgbay";

// An element is (value * scale - mean) / deviation, where 8- and 16-bit samples give values in [0, 1].
struct PictureInput {
  std::string layer = {};
  Encoding encoding = Encoding::kAsStored;
  std::string channels = {};          // by default y, rgb or rgba, as the shape has it
  std::optional<Layout> layout = {};  // by default as the shape has it
  std::optional<Size> size = {};      // for free extents; by default the picture's own
  Fit fit = Fit::kStretch;
  Filter filter = Filter::kCubic;
  std::vector<double> scale = {};  // these three: one number, or one a channel
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
};

// What an input's numbers and pixels stand for, which a picture made from it inherits.
struct PictureLook {
  std::shared_ptr<const ColorSpace> color = {};
  bool has_integers = false;
  bool is_grey = false;
  Size size = {};
  Density density = {};
};

struct PictureArray {
  Array array;
  PictureLook look;
};

// `declared` may have free extents, and is empty where the model gives no rank.
PictureArray picture_as_array(const Image& image, mf_type type, const Shape& declared,
                              const PictureInput& settings);

// The elements that become black and white.
struct Range {
  double low;
  double high;
};

struct PictureOutput {
  std::optional<Layout> layout = {};
  std::optional<Range> range = {};  // by default an 8-bit type's whole range, else 0 to 1
  bool normalises = false;          // the range is from the least finite element to the greatest
};

struct Picture {
  Image image;
  Range range;
  double clipped_share;  // of the elements; only integer formats clip
};

// Fails unless the shape is that of one picture which the format can hold.
void check_picture_shape(const Shape& shape, FileFormat format, const PictureOutput& settings);
Picture array_as_picture(const Array& array, FileFormat format, const PictureOutput& settings,
                         const PictureLook& look);

}  // namespace midframe::tool

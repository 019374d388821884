#include <algorithm>
#include <cmath>

#include "image/color.h"
#include "image/roles.h"
#include "support/failure.h"
#include "tensor/picture_axes.h"

namespace midframe::tool {
namespace {

// Rec. 601, as in JPEG and Pillow.
constexpr double kLumaWeights[] = {0.299, 0.587, 0.114};

Layer choose_layer(const Image& image, const std::string& name) {
  return name.empty() ? find_layer(image, Role::kAnyPicture) : named_layer(image, name);
}

Pixels load(const Image& image, const Layer& layer, bool is_integer, Encoding encoding) {
  const Part& part = image.parts[layer.part];
  const bool is_stored_so =
      encoding == Encoding::kAsStored || (encoding == Encoding::kSrgb && is_integer && !part.color);
  Pixels pixels =
      load_pixels(image, layer, is_stored_so ? IntegerCoding::kPlain : IntegerCoding::kSrgb, true);
  if (is_stored_so) return pixels;
  if (layer.components.size() == 3) convert_to_rec709(pixels, part);
  if (encoding == Encoding::kSrgb) encode_as_srgb(pixels);
  return pixels;
}

// A padded picture comes back smaller than the size.
Pixels fit_to(const Pixels& pixels, Size size, const PictureInput& settings) {
  Region region{0, 0, static_cast<double>(pixels.width), static_cast<double>(pixels.height)};
  const double across = size.width / region.width;
  const double down = size.height / region.height;
  if (settings.fit == Fit::kNone && (across != 1 || down != 1)) {
    fail("the picture is ", pixels.width, 'x', pixels.height, ", but the model takes ", size.width, 'x',
         size.height);
  }
  if (settings.fit == Fit::kCrop) {
    const double width = size.width / std::max(across, down);
    const double height = size.height / std::max(across, down);
    region = {(region.width - width) / 2, (region.height - height) / 2, width, height};
  } else if (settings.fit == Fit::kPad) {
    const auto scaled = [&](double side) {
      return std::max(static_cast<int>(std::lround(side * std::min(across, down))), 1);
    };
    size = {scaled(region.width), scaled(region.height)};
  }
  return resize(pixels, region, size.width, size.height, settings.filter);
}

double sample_of(const float* pixel, int channels, char letter) {
  if (letter == 'a') return channels == 4 ? pixel[3] : 1;
  if (letter != 'y') return pixel[kChannelLetters.find(letter)];
  return kLumaWeights[0] * pixel[0] + kLumaWeights[1] * pixel[1] + kLumaWeights[2] * pixel[2];
}

std::vector<double> for_each_channel(std::vector<double> numbers, double usual, size_t channels,
                                     const char* flag) {
  if (numbers.empty()) numbers.push_back(usual);
  if (numbers.size() == 1) numbers.resize(channels, numbers.front());
  if (numbers.size() != channels)
    fail(flag, " has ", numbers.size(), " numbers, but the channel count is ", channels);
  return numbers;
}

void fill(Array& array, const PictureAxes& axes, const Pixels& pixels, const PictureInput& settings) {
  const std::string usual_letters = axes.channels == 1 ? "y" : axes.channels == 3 ? "rgb" : "rgba";
  const std::string& letters = settings.channels.empty() ? usual_letters : settings.channels;
  const bool rounds = !is_float(array.type);
  const double usual_scale = rounds && array.type != MF_TYPE_BOOL ? 255 : 1;
  const double usual_mean = array.type == MF_TYPE_INT8 && settings.scale.empty() ? 128 : 0;
  const std::vector scale = for_each_channel(settings.scale, usual_scale, letters.size(), "--scale");
  const std::vector mean = for_each_channel(settings.mean, usual_mean, letters.size(), "--mean");
  const std::vector deviation = for_each_channel(settings.deviation, 1, letters.size(), "--deviation");
  const float* pixel = pixels.values.data();
  for (int y = 0; y < pixels.height; ++y) {
    for (int x = 0; x < pixels.width; ++x, pixel += pixels.channels) {
      for (int c = 0; c < axes.channels; ++c) {
        const double value =
            (sample_of(pixel, pixels.channels, letters[c]) * scale[c] - mean[c]) / deviation[c];
        array.set(axes.index(x, y, c), rounds ? std::nearbyint(value) : value);
      }
    }
  }
}

}  // namespace

PictureArray picture_as_array(const Image& image, mf_type type, const Shape& declared,
                              const PictureInput& settings) {
  const Shape shape = declared.empty() ? Shape(4, kFreeExtent) : declared;
  PictureAxes axes = picture_axes(shape, settings.layout, settings.channels.size());
  const Layer layer = choose_layer(image, settings.layer);
  const bool is_integer = is_normalised(sample_type_of(image, layer));
  Pixels pixels = load(image, layer, is_integer, settings.encoding);

  const Part& part = image.parts[layer.part];
  const PictureLook look{.color = settings.encoding == Encoding::kAsStored ? part.color : nullptr,
                         .has_integers = is_integer,
                         .is_grey = layer.components.size() == 1,
                         .size = {pixels.width, pixels.height},
                         .density = part.density};
  const Size size = settings.size.value_or(Size{pixels.width, pixels.height});
  if (axes.width == kFreeExtent) axes.width = size.width;
  if (axes.height == kFreeExtent) axes.height = size.height;
  if (axes.channels == kFreeExtent)
    axes.channels = settings.channels.empty() ? 3 : std::ssize(settings.channels);
  if (settings.size && (axes.width != size.width || axes.height != size.height)) {
    fail("--size is ", size.width, 'x', size.height, ", but the model takes ", describe(declared));
  }
  const Window window = checked_window(axes.width, axes.height);
  pixels = fit_to(pixels, {window.width, window.height}, settings);
  // Linear light from another colour space may rightly be negative, or above white.
  const bool is_converted =
      settings.encoding == Encoding::kLinear && part.color && (part.color->to_rec709 || part.color->is_hdr);
  if ((is_integer && !is_converted) || settings.encoding == Encoding::kSrgb) {
    // Sharp filters overshoot at edges.
    for (float& value : pixels.values) value = std::clamp(value, 0.0F, 1.0F);
  }
  Array array = zeros(type, axes.shape(shape.size()));
  fill(array, axes, pixels, settings);
  return {std::move(array), look};
}

}  // namespace midframe::tool

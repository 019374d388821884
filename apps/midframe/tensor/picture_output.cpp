#include <algorithm>
#include <cmath>
#include <limits>

#include "support/failure.h"
#include "tensor/picture_axes.h"

namespace midframe::tool {
namespace {

Range range_of(const Array& array, const PictureOutput& settings) {
  if (settings.range) return *settings.range;
  if (!settings.normalises) {
    return array.type == MF_TYPE_UINT8  ? Range{0, 255}
           : array.type == MF_TYPE_INT8 ? Range{-128, 127}
                                        : Range{0, 1};
  }
  Range range{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  for (size_t i = 0, count = array.size(); i < count; ++i) {
    const double value = array.at(i);
    if (std::isfinite(value)) range = {std::min(range.low, value), std::max(range.high, value)};
  }
  if (range.low > range.high) return {0, 1};
  return range.low < range.high ? range : Range{range.low, range.low + std::max(std::abs(range.low), 1.0)};
}

SampleType picture_type(FileFormat format) {
  if (format == FileFormat::kTiff) return SampleType::kUint16;
  return format == FileFormat::kPng || format == FileFormat::kJpeg ? SampleType::kUint8 : SampleType::kFloat;
}

}  // namespace

void check_picture_shape(const Shape& shape, FileFormat format, const PictureOutput& settings) {
  const PictureAxes axes = picture_axes(shape, settings.layout);
  checked_window(axes.width, axes.height);
  if (axes.channels == 4 && !holds_alpha(format)) {
    fail("only PNG, TIFF and EXR hold four channels");
  }
}

Picture array_as_picture(const Array& array, FileFormat format, const PictureOutput& settings,
                         const PictureLook& look) {
  const PictureAxes axes = picture_axes(array.shape, settings.layout);
  const Window window = checked_window(axes.width, axes.height);
  const SampleType type = picture_type(format);
  const bool clips = is_normalised(type);
  const Range range = range_of(array, settings);
  Pixels pixels{window.width, window.height, axes.channels == 4 ? 4 : 3};
  pixels.values.reserve(window.pixel_count() * pixels.channels);
  for (int y = 0; y < window.height; ++y) {
    for (int x = 0; x < window.width; ++x) {
      for (int c = 0; c < pixels.channels; ++c) {
        const double value = array.at(axes.index(x, y, c % axes.channels));
        pixels.values.push_back(static_cast<float>((value - range.low) / (range.high - range.low)));
      }
    }
  }
  const auto outside = std::ranges::count_if(
      pixels.values, [](float value) { return std::isnan(value) || value < 0 || value > 1; });
  Picture picture{{.format = format},
                  range,
                  clips ? static_cast<double>(outside) / static_cast<double>(pixels.values.size()) : 0};
  Part& part = picture.image.parts.emplace_back(flat_part_of(pixels, axes.channels, type));
  if ((axes.channels == 1) == look.is_grey && clips == look.has_integers) part.color = look.color;
  if (int64_t{window.width} * look.size.height == int64_t{window.height} * look.size.width)
    part.density = look.density;
  return picture;
}

}  // namespace midframe::tool

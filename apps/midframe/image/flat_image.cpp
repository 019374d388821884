#include "image/flat_image.h"

#include <cmath>

#include "image/codecs.h"
#include "image/color.h"

namespace midframe::tool {
namespace {

bool is_in_color(const Part& part) { return part.channels.size() >= 3; }

bool has_like_samples(const Part& one, const Part& other) {
  return is_in_color(one) == is_in_color(other) &&
         is_normalised(one.channels.front().type) == is_normalised(other.channels.front().type);
}

// Converting would clip a wide gamut. Where only the curve is unusual, sRGB loses nothing and suits viewers
// that read no profiles.
bool can_keep_profile(const Part& part, const Part& original) {
  const ColorSpace* color = original.color.get();
  return color != nullptr && !color->profile.empty() && (color->to_rec709 || color->curves.empty()) &&
         has_like_samples(part, original) && is_normalised(part.channels.front().type);
}

void adapt_color(Pixels& pixels, const Part& original, Image& image) {
  Part& part = image.parts.front();
  if (can_keep_profile(part, original)) {
    part.color = original.color;
    return;
  }
  if (is_in_color(original)) convert_to_rec709(pixels, original);
  // Viewers disagree on what the floats of a TIFF without a profile mean.
  if (image.format == FileFormat::kTiff && !is_normalised(part.channels.front().type))
    part.color = color_space_of(part, kRec709, kLinearTransfer);
}

}  // namespace

Image outline_of(const Image& image, const Layer& layer) {
  const Part& part = image.parts[layer.part];
  Image outline{.format = image.format,
                .parts = {{.window = part.window,
                           .exr_header = part.exr_header,
                           .color = part.color,
                           .density = part.density,
                           .calibration = part.calibration}},
                .metadata = image.metadata,
                .tiff_tags = image.tiff_tags,
                .orientation = image.orientation,
                .has_associated_alpha = image.has_associated_alpha};
  for (const size_t index : layer.components)
    outline.parts.front().channels.push_back({part.channels[index].name, part.channels[index].type});
  return outline;
}

bool loses_pixel_aspect(const Part& part, FileFormat format) {
  return format == FileFormat::kPfm && std::abs(part.density.pixel_aspect() - 1) > 0.01;
}

bool has_overscan(const Part& part) {
  const Window shown = display_window(part);
  const Window& own = part.window;
  return own.x < shown.x || own.y < shown.y || int64_t{own.x} + own.width > int64_t{shown.x} + shown.width ||
         int64_t{own.y} + own.height > int64_t{shown.y} + shown.height;
}

Image make_flat_image(Pixels pixels, const Image& source, const FlatFormat& wanted) {
  const Part& original = source.parts.front();
  Part flat = make_flat_part(checked_window(pixels.width, pixels.height), wanted.channel_count, wanted.type);
  flat.density = original.density;
  flat.calibration = original.calibration;
  const bool is_alike = wanted.format == source.format &&
                        (wanted.format == FileFormat::kExr || has_like_samples(flat, original));
  if (is_alike) flat.color = original.color;
  Image image = is_alike ? source
                         : Image{.format = wanted.format,
                                 .has_associated_alpha =
                                     wanted.format == FileFormat::kTiff && !is_normalised(wanted.type)};
  image.parts.clear();
  image.parts.push_back(std::move(flat));

  const bool is_light = wanted.coding == IntegerCoding::kSrgb;
  if (is_light && !is_alike) adapt_color(pixels, original, image);
  if (!is_light || !wanted.converts_alpha) {
    image.has_associated_alpha = wanted.format == FileFormat::kTiff && wanted.is_premultiplied;
  } else if (wanted.channel_count % 2 == 0 && wanted.is_premultiplied != is_premultiplied(image)) {
    (wanted.is_premultiplied ? divide_by_alpha : multiply_by_alpha)(pixels);
  }
  if (wanted.type == SampleType::kHalf && exceeds_half(pixels)) {
    Part& part = image.parts.front();
    if (wanted.may_widen) {
      part.channels = make_flat_part(part.window, wanted.channel_count, SampleType::kFloat).channels;
    } else {
      image.losses.emplace_back(kHalfLoss);
    }
  }
  store_pixels(pixels, wanted.coding, list_layers(image).front(), image);
  return image;
}

}  // namespace midframe::tool

#include <algorithm>

#include "denoise/frame.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

void replace_layer(Frame& frame, int bit_depth) {
  Part& part = frame.image.parts[frame.layer.part];
  for (const size_t index : frame.layer.components) {
    Channel& channel = part.channels[index];
    channel.type = output_type(FileFormat::kExr, channel.type, bit_depth);
    channel.samples.resize(part.window.pixel_count() * size_of(channel.type));
  }
  store_pixels(frame.pixels, frame.coding, frame.layer, frame.image);
  if (has_smaller_exr_levels(frame.image)) {
    frame.warnings.emplace_back("only the full-size level is written; the smaller ones would still be noisy");
  }
}

// Returns whether the output has an alpha.
bool adapt_alpha(Frame& frame, FileFormat format) {
  if (frame.pixels.channels < 4) return false;
  if (!holds_alpha(format)) {
    if (!is_opaque(frame.pixels))
      frame.warnings.emplace_back("alpha is left out: the output's format has none");
    return false;
  }
  if (format != frame.image.format && is_color(frame.content) && frame.coding == IntegerCoding::kSrgb) {
    (format == FileFormat::kExr ? multiply_by_alpha : divide_by_alpha)(frame.pixels);
  }
  return true;
}

void replace_image(Frame& frame, FileFormat format, int bit_depth) {
  const size_t channel_count = frame.layer.components.size() + (adapt_alpha(frame, format) ? 1 : 0);
  const SampleType input = frame.image.parts[frame.layer.part].channels[frame.layer.components.front()].type;
  frame.image.parts.clear();
  frame.image.parts.push_back(make_flat_part(checked_window(frame.pixels.width, frame.pixels.height),
                                             channel_count, output_type(format, input, bit_depth)));
  if (format != frame.image.format) frame.image.metadata.clear();
  frame.image.format = format;
  frame.layer = list_layers(frame.image).front();
  store_pixels(frame.pixels, frame.coding, frame.layer, frame.image);
}

}  // namespace

Bytes encode_frame(Frame& frame, const FrameSettings& settings) {
  frame.albedo.reset();
  frame.normal.reset();
  return naming_failures(settings.output, [&] {
    const FileFormat format = writable_format_of(settings.output).value();
    if (format == FileFormat::kExr && frame.image.format == FileFormat::kExr) {
      replace_layer(frame, settings.bit_depth);
    } else {
      replace_image(frame, format, settings.bit_depth);
    }
    frame.pixels = {};
    return encode_image(frame.image, settings.compression);
  });
}

}  // namespace midframe::tool

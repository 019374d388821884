#include <algorithm>

#include "denoise/frame.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

void replace_layers(Frame& frame, int bit_depth) {
  for (const Target& target : frame.targets) {
    Part& part = frame.image.parts[target.layer.part];
    for (const size_t index : target.layer.components) {
      Channel& channel = part.channels[index];
      channel.type = output_type(FileFormat::kExr, channel.type, bit_depth);
      channel.samples.resize(part.window.pixel_count() * size_of(channel.type));
    }
    store_pixels(target.pixels, target.coding, target.layer, frame.image);
  }
  if (has_smaller_exr_levels(frame.image)) {
    frame.warnings.emplace_back("only the full-size level is written; the smaller ones would still be noisy");
  }
}

// Returns whether the output has an alpha.
bool adapt_alpha(Frame& frame, Target& target, FileFormat format) {
  if (target.pixels.channels < 4) return false;
  if (!holds_alpha(format)) {
    if (!is_opaque(target.pixels))
      frame.warnings.emplace_back("alpha is left out: the output's format has none");
    return false;
  }
  if (format != frame.image.format && is_color(target.content) && target.coding == IntegerCoding::kSrgb) {
    (format == FileFormat::kExr ? multiply_by_alpha : divide_by_alpha)(target.pixels);
  }
  return true;
}

void replace_image(Frame& frame, FileFormat format, int bit_depth) {
  Target& target = frame.targets.front();
  const Part& part = frame.image.parts[target.layer.part];
  const size_t channel_count = target.layer.components.size() + (adapt_alpha(frame, target, format) ? 1 : 0);
  const SampleType input = part.channels[target.layer.components.front()].type;
  // These formats have no windows, so they get what a viewer of the EXR shows.
  reframe(target.pixels, part.window, display_window(part));
  frame.image.parts.clear();
  frame.image.parts.push_back(make_flat_part(checked_window(target.pixels.width, target.pixels.height),
                                             channel_count, output_type(format, input, bit_depth)));
  if (format != frame.image.format) frame.image.metadata.clear();
  frame.image.format = format;
  store_pixels(target.pixels, target.coding, list_layers(frame.image).front(), frame.image);
}

}  // namespace

Bytes encode_frame(Frame& frame, const FrameSettings& settings) {
  return naming_failures(settings.output, [&] {
    const FileFormat format = writable_format_of(settings.output).value();
    if (format == FileFormat::kExr && frame.image.format == FileFormat::kExr) {
      replace_layers(frame, settings.bit_depth);
    } else {
      replace_image(frame, format, settings.bit_depth);
    }
    frame.targets.clear();
    return encode_image(frame.image, settings.compression);
  });
}

}  // namespace midframe::tool

#include <algorithm>

#include "denoise/frame.h"
#include "image/codecs.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "image/passes.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

bool is_in_a_target(const Frame& frame, size_t part, size_t channel) {
  return std::ranges::any_of(frame.targets, [&](const Target& target) {
    const Layer& layer = target.layer;
    return layer.part == part &&
           (layer.alpha == channel || std::ranges::count(layer.components, channel) > 0);
  });
}

// A layer of an unknown name may be data, so lossy compression spares it unless it was denoised.
void mark_unknown_channels_as_data(Frame& frame) {
  const Passes passes(frame.image);
  for (size_t p = 0; p < frame.image.parts.size(); ++p) {
    Part& part = frame.image.parts[p];
    std::vector<std::string> names;
    for (size_t c = 0; c < part.channels.size(); ++c) {
      if (!is_in_a_target(frame, p, c) && passes.kind_of_channel(p, c) == PassKind::kUnknown)
        names.push_back(part.channels[c].name);
    }
    part.data_prefixes.insert(part.data_prefixes.end(), names.begin(), names.end());
  }
}

void replace_layers(Frame& frame, const FrameSettings& settings) {
  if (!settings.compression.empty()) mark_unknown_channels_as_data(frame);
  for (const Target& target : frame.targets) {
    Part& part = frame.image.parts[target.layer.part];
    const bool needs_floats = exceeds_half(target.pixels);
    if (needs_floats && settings.bit_depth == 16 && frame.image.losses.empty())
      frame.image.losses.emplace_back(kHalfLoss);
    const int bit_depth = needs_floats && settings.bit_depth == 0 ? 32 : settings.bit_depth;
    for (const size_t index : target.layer.components) {
      Channel& channel = part.channels[index];
      channel.type = output_type(FileFormat::kExr, channel.type, bit_depth);
      channel.samples.resize(part.window.pixel_count() * size_of(channel.type));
    }
    store_pixels(target.pixels, target.coding, target.layer, frame.image);
  }
}

bool keeps_alpha(Frame& frame, const Target& target, FileFormat format) {
  if (!holds_alpha(format) && !is_opaque(target.pixels)) frame.warnings.emplace_back(kAlphaLoss);
  return holds_alpha(format) && target.pixels.channels == 4;
}

// A TIFF may have channels beside its colour and alpha, such as Photoshop's masks. All have one type.
void copy_other_channels(const Part& source, const Target& target, Image& image) {
  std::vector<Channel>& channels = image.parts.front().channels;
  const SampleType type = channels.front().type;
  bool has_changed = false;
  for (size_t c = target.layer.components.size(); c < source.channels.size(); ++c) {
    const Channel& other = source.channels[c];
    const bool is_alpha = c == target.layer.alpha;
    if (is_alpha && target.denoises_alpha) continue;
    if (!is_alpha) channels.emplace_back();
    channels.at(c) = other.type == type ? other : channel_of(other.name, type, load_channels(source, {c}));
    has_changed |= other.type != type && size_of(type) <= size_of(other.type);
  }
  if (has_changed) image.losses.emplace_back("--bit-depth also rounds the channels that are not denoised");
}

std::vector<std::string> losses_in_flat_file(const Image& image, const Target& target, FileFormat format) {
  std::vector<std::string> losses = image.losses;
  const Part& part = image.parts[target.layer.part];
  if (has_overscan(part)) losses.emplace_back(kOverscanLoss);
  if (image.format == FileFormat::kJpeg && format == image.format &&
      part.channels[0].type != SampleType::kUint8)
    losses.emplace_back("its samples are rounded to 8 bits");
  if (image.format == FileFormat::kRadiance && format != FileFormat::kExr && format != FileFormat::kTiff &&
      (part.calibration.white_luminance > 0 || !part.calibration.color_correction.empty()))
    losses.emplace_back("its pixels stay exposed, but only EXR and TIFF record its EXPOSURE and COLORCORR");
  if (image.has_photoshop_layers) losses.emplace_back("only the composite of its Photoshop layers is used");
  if (image.format == FileFormat::kTiff && format != image.format &&
      part.channels.size() > target.layer.components.size() + (target.layer.alpha ? 1 : 0))
    losses.emplace_back("its channels beside colour and alpha are left out, since only a TIFF keeps them");
  return losses;
}

void replace_image(Frame& frame, FileFormat format, int bit_depth) {
  Target& target = frame.targets.front();
  const Image source = outline_of(frame.image, target.layer);
  const Part& part = source.parts.front();
  const bool stays_tiff = format == FileFormat::kTiff && source.format == format;
  const SampleType input = part.channels.front().type;
  const FlatFormat wanted{
      .format = format,
      .channel_count = part.channels.size() + (keeps_alpha(frame, target, format) ? 1 : 0),
      .type = stays_tiff && bit_depth == 0 ? input : output_type(format, input, bit_depth),
      .coding = target.coding,
      .is_premultiplied = is_premultiplied(source),
      .converts_alpha = is_color(target.content),
      .may_widen = bit_depth == 0};
  const std::vector<std::string> losses = losses_in_flat_file(frame.image, target, format);
  if (loses_pixel_aspect(part, format)) frame.warnings.emplace_back(kPixelAspectLoss);
  if (!stays_tiff) frame.image.parts.clear();
  // These formats have no windows, so they get what a viewer of the EXR shows.
  reframe(target.pixels, part.window, display_window(part));
  Image image = make_flat_image(std::move(target.pixels), source, wanted);
  image.losses.insert(image.losses.begin(), losses.begin(), losses.end());
  if (stays_tiff) {
    copy_other_channels(frame.image.parts.front(), target, image);
    image.tiff_tags = source.tiff_tags;
    image.tiff_rest = frame.image.tiff_rest;
    image.orientation = source.orientation;
  }
  frame.image = std::move(image);
}

}  // namespace

Bytes encode_frame(Frame& frame, const FrameSettings& settings) {
  return naming_failures(settings.output, [&] {
    const FileFormat format = writable_format_of(settings.output).value();
    if (format == FileFormat::kExr && frame.image.format == FileFormat::kExr) {
      replace_layers(frame, settings);
    } else {
      replace_image(frame, format, settings.bit_depth);
    }
    frame.targets.clear();
    for (const std::string& loss : frame.image.losses) {
      if (settings.output_is_input) fail("is not replaced, because ", loss, "; write to another file");
      frame.warnings.push_back(loss);
    }
    if (const std::optional<std::string> channel = find_data_spared(frame.image, settings.compression)) {
      frame.warnings.push_back(text("zip is used for each part that may hold data, since ",
                                    settings.compression, " would change ", in_quotes(*channel)));
    }
    return encode_image(frame.image, settings.compression);
  });
}

}  // namespace midframe::tool

#include "upscale/output_frame.h"

#include <algorithm>
#include <map>
#include <utility>

#include "image/codecs.h"
#include "image/flat_image.h"
#include "image/formats.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

Image image_of_layer(OutputLayer& layer, size_t channel_count, const OutputSettings& settings) {
  const FileFormat format = require_writable_format(settings.file);
  const FlatFormat wanted{.format = format,
                          .channel_count = holds_alpha(format) ? channel_count : 3,
                          .type = output_type(format, layer.outline.type(), settings.bit_depth),
                          .coding = settings.coding,
                          .is_premultiplied = true,
                          .may_widen = settings.bit_depth == 0};
  Image image = make_flat_image(std::move(layer.pixels), layer.outline.image, wanted);
  for (const std::string& loss : image.losses) print_warning(settings.file + ": " + loss);
  return image;
}

// A format without windows gets what a viewer of the upscaled EXR would show.
void frame_as_displayed(OutputLayer& layer) {
  Part scaled{.window = {.width = layer.pixels.width, .height = layer.pixels.height}};
  inherit_exr_header(scaled, layer.outline.image.parts.front());
  reframe(layer.pixels, scaled.window, display_window(scaled));
}

Image plain_image(OutputLayer& layer, const OutputSettings& settings) {
  if (require_writable_format(settings.file) != FileFormat::kExr) frame_as_displayed(layer);
  Image image = image_of_layer(layer, layer.pixels.channels, settings);
  if (image.format == FileFormat::kExr)
    inherit_exr_header(image.parts.front(), layer.outline.image.parts.front());
  return image;
}

Part named_part(OutputLayer& layer, const OutputSettings& settings) {
  const Part& original = layer.outline.image.parts.front();
  const size_t colors = original.channels.size();
  const size_t count = colors + (layer.pixels.channels == 4 ? 1 : 0);
  Part part = std::move(image_of_layer(layer, count, settings).parts.front());
  for (size_t c = 0; c < count; ++c)
    part.channels[c].name = c < colors ? original.channels[c].name : layer.outline.alpha_name;
  inherit_exr_header(part, original, true);
  return part;
}

Image layered_image(std::vector<OutputLayer>& layers, const OutputSettings& settings) {
  std::map<size_t, Part> parts;
  for (OutputLayer& layer : layers) {
    Part own = named_part(layer, settings);
    std::vector<Channel> channels = std::exchange(own.channels, {});
    Part& part = parts.try_emplace(layer.outline.part, std::move(own)).first->second;
    for (Channel& channel : channels) {
      // Layers may share their alpha.
      if (std::ranges::count(part.channels, channel.name, &Channel::name) == 0)
        part.channels.push_back(std::move(channel));
    }
  }
  Image image;
  for (auto& [index, part] : parts) image.parts.push_back(std::move(part));
  return image;
}

}  // namespace

void write_output_frame(std::vector<OutputLayer> layers, const OutputSettings& settings) {
  const Bytes file = naming_failures(settings.file, [&] {
    return encode_image(
        layers.size() == 1 ? plain_image(layers.front(), settings) : layered_image(layers, settings),
        settings.compression);
  });
  OutputFile(settings.file).commit(file);
}

}  // namespace midframe::tool

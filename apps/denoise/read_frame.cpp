#include "denoise/frame.h"
#include "image/formats.h"
#include "image/roles.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

Role role_of(mf_content content) {
  if (content == MF_CONTENT_ALBEDO || content == MF_CONTENT_ALBEDO_SRGB) return Role::kAlbedo;
  return content == MF_CONTENT_NORMAL ? Role::kNormal : Role::kBeauty;
}

Layer choose_layer(const Image& image, Role role, const std::string& name, const char* flag) {
  if (!name.empty()) return named_layer(image, name);
  try {
    return find_layer(image, role);
  } catch (const Failure& failure) {
    fail(failure.what(), list_layers(image).empty() ? "" : text("; choose one with ", flag));
  }
}

void warn_of_other_beauties(Frame& frame) {
  const size_t count = find_beauties(frame.image).size();
  if (count < 2) return;
  frame.warnings.push_back(text("only ", in_quotes(display_name(frame.image, frame.layer)),
                                " is denoised, of ", count,
                                " view layers or views; --layer chooses another"));
}

// Integer files are decoded to linear light on loading. So a content that says "sRGB-encoded" is left to the
// library only for a float file.
void choose_content(Frame& frame, std::optional<mf_content> wanted) {
  const Channel& channel = frame.image.parts[frame.layer.part].channels[frame.layer.components.front()];
  const bool integers = is_normalised(channel.type);
  frame.content = wanted.value_or(integers ? MF_CONTENT_LDR : MF_CONTENT_HDR);
  if (integers && frame.content == MF_CONTENT_SRGB) frame.content = MF_CONTENT_LDR;
  if (integers && frame.content == MF_CONTENT_ALBEDO_SRGB) frame.content = MF_CONTENT_ALBEDO;
  if (frame.content == MF_CONTENT_SRGB || frame.content == MF_CONTENT_ALBEDO_SRGB) {
    frame.coding = IntegerCoding::kPlain;
  } else if (frame.content == MF_CONTENT_NORMAL || frame.content == MF_CONTENT_LIGHTMAP_DIRECTIONAL) {
    frame.coding = IntegerCoding::kSigned;
  }
}

Pixels load_guide(const Image& image, const Layer& layer, Role role, const Frame& frame) {
  const char* const kind = role == Role::kAlbedo ? "albedo" : "normal";
  const Window& own = image.parts[layer.part].window;
  const Window& wanted = frame.image.parts[frame.layer.part].window;
  if (own.width != wanted.width || own.height != wanted.height) {
    fail("the ", kind, " is ", own.width, 'x', own.height, ", but the image's size is ", wanted.width, 'x',
         wanted.height);
  }
  if (own != wanted && image.format == FileFormat::kExr && frame.image.format == FileFormat::kExr) {
    fail("the ", kind, "'s data window starts at (", own.x, ", ", own.y, "), but the image's at (", wanted.x,
         ", ", wanted.y, ')');
  }
  return load_pixels(image, layer, role == Role::kAlbedo ? IntegerCoding::kSrgb : IntegerCoding::kSigned,
                     false);
}

std::optional<Guide> read_guide(const Frame& frame, const FrameSettings& settings, Role role) {
  const bool is_albedo = role == Role::kAlbedo;
  const Source& source = is_albedo ? settings.albedo : settings.normal;
  if (!source.file.empty()) {
    const Image image = read_image(source.file);
    return naming_failures(source.file, [&] {
      const Layer layer =
          choose_layer(image, role, source.layer, is_albedo ? "--albedo-layer" : "--normal-layer");
      const std::string origin =
          layer.name.empty() ? source.file : text(in_quotes(layer.name), " of ", source.file);
      return Guide{origin, load_guide(image, layer, role, frame)};
    });
  }
  return naming_failures(settings.input.file, [&]() -> std::optional<Guide> {
    std::optional<Layer> layer;
    if (!source.layer.empty()) {
      layer = named_layer(frame.image, source.layer);
    } else if (settings.guides_sought >= (is_albedo ? MF_GUIDES_ALBEDO : MF_GUIDES_ALBEDO_NORMAL)) {
      layer = find_guide(frame.image, role, frame.layer);
    }
    if (!layer) return std::nullopt;
    return Guide{in_quotes(display_name(frame.image, *layer)), load_guide(frame.image, *layer, role, frame)};
  });
}

}  // namespace

Frame read_frame(const FrameSettings& settings) {
  Frame frame{.image = read_image(settings.input.file)};
  const Role role = role_of(settings.content.value_or(MF_CONTENT_HDR));
  naming_failures(settings.input.file, [&] {
    frame.layer = choose_layer(frame.image, role, settings.input.layer, "--layer");
    if (role == Role::kBeauty && settings.input.layer.empty()) warn_of_other_beauties(frame);
    choose_content(frame, settings.content);
    if (settings.alpha == MF_ALPHA_DENOISE) {
      frame.denoises_alpha = frame.layer.alpha.has_value();
      if (!frame.denoises_alpha) frame.warnings.emplace_back("there is no alpha to denoise");
    }
    // From EXR to EXR, an alpha that is kept is not even converted.
    const bool stays_exr =
        frame.image.format == FileFormat::kExr && writable_format_of(settings.output) == FileFormat::kExr;
    frame.pixels = load_pixels(frame.image, frame.layer, frame.coding, frame.denoises_alpha || !stays_exr);
  });
  if (!is_color(frame.content)) return frame;

  frame.albedo = read_guide(frame, settings, Role::kAlbedo);
  frame.normal = read_guide(frame, settings, Role::kNormal);
  if (frame.normal && !frame.albedo) {
    frame.warnings.push_back(text("the normal ", frame.normal->origin,
                                  " is not used, because no network takes a normal without an albedo"));
    frame.normal.reset();
  }
  return frame;
}

}  // namespace midframe::tool

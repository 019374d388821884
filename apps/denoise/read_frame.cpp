#include <algorithm>
#include <map>

#include "denoise/frame.h"
#include "image/codecs.h"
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

// Integer files are decoded to linear light on loading. So a content that says "sRGB-encoded" is left to the
// library only for a float file.
void choose_content(Target& target, SampleType type, std::optional<mf_content> wanted) {
  const bool integers = is_normalised(type);
  target.content = wanted.value_or(integers ? MF_CONTENT_LDR : MF_CONTENT_HDR);
  if (integers && target.content == MF_CONTENT_SRGB) target.content = MF_CONTENT_LDR;
  if (integers && target.content == MF_CONTENT_ALBEDO_SRGB) target.content = MF_CONTENT_ALBEDO;
  if (target.content == MF_CONTENT_SRGB || target.content == MF_CONTENT_ALBEDO_SRGB) {
    target.coding = IntegerCoding::kPlain;
  } else if (target.content == MF_CONTENT_NORMAL || target.content == MF_CONTENT_LIGHTMAP_DIRECTIONAL) {
    target.coding = IntegerCoding::kSigned;
  }
}

Pixels load_guide(const Part& beauty, const Image& image, const Layer& layer, Role role) {
  const char* const kind = role == Role::kAlbedo ? "albedo" : "normal";
  const Part& part = image.parts[layer.part];
  const Window& own = part.window;
  const Window& wanted = beauty.window;
  const bool both_are_exr = part.exr_header && beauty.exr_header;
  // Renderers crop each layer of one picture to where it is not black.
  if (!both_are_exr || display_window(part) != display_window(beauty)) {
    if (own.width != wanted.width || own.height != wanted.height) {
      fail("the ", kind, " is ", own.width, 'x', own.height, ", but the image's size is ", wanted.width, 'x',
           wanted.height);
    }
    if (both_are_exr && own != wanted) {
      fail("the ", kind, "'s data window starts at (", own.x, ", ", own.y, "), but the image's at (",
           wanted.x, ", ", wanted.y, ')');
    }
  }
  Pixels pixels =
      load_pixels(image, layer, role == Role::kAlbedo ? IntegerCoding::kSrgb : IntegerCoding::kSigned, false);
  if (both_are_exr) reframe(pixels, own, wanted);
  return pixels;
}

class FrameReader {
 public:
  explicit FrameReader(const FrameSettings& settings)
      : settings_(settings),
        frame_{.image = read_image(settings.input)},
        stays_exr_(frame_.image.format == FileFormat::kExr &&
                   writable_format_of(settings.output) == FileFormat::kExr) {}

  Frame read() && {
    naming_failures(settings_.input, [&] {
      for (const Layer& layer : with_passes(main_layers())) add_target(layer);
    });
    if (settings_.alpha == MF_ALPHA_DENOISE && std::ranges::none_of(frame_.targets, &Target::denoises_alpha))
      frame_.warnings.emplace_back("there is no alpha to denoise");
    for (Target& target : frame_.targets) {
      if (is_color(target.content)) add_guides(target);
    }
    return std::move(frame_);
  }

 private:
  std::vector<Layer> main_layers() {
    const Image& image = frame_.image;
    std::vector<Layer> layers;
    layers.reserve(settings_.layers.size());
    for (const std::string& name : settings_.layers) layers.push_back(named_layer(image, name));
    if (!layers.empty()) return layers;

    const Role role = role_of(settings_.content.value_or(MF_CONTENT_HDR));
    layers.push_back(choose_layer(image, role, "", "--layer"));
    if (role != Role::kBeauty) return layers;
    const auto has_guide = [&](const Layer& layer) {
      return find_guide(image, Role::kAlbedo, layer).has_value();
    };
    // Guides that the user names belong to one view layer. A beauty that lacks the guides that others have is
    // usually the compositor's result.
    const bool takes_several = stays_exr_ && !settings_.albedo.is_given() && !settings_.normal.is_given();
    std::vector<std::string> left;
    for (const Layer& beauty : find_beauties(image)) {
      if (beauty == layers.front()) continue;
      if (takes_several && has_guide(beauty) == has_guide(layers.front())) {
        layers.push_back(beauty);
      } else {
        left.push_back(in_quotes(display_name(image, beauty)));
      }
    }
    if (!left.empty())
      frame_.warnings.push_back(text("not denoised: ", join(left, ", "), "; --layer chooses the layers"));
    return layers;
  }

  [[nodiscard]] std::vector<Layer> with_passes(const std::vector<Layer>& beauties) const {
    std::vector<Layer> layers = beauties;
    for (const std::string& pattern : settings_.passes) {
      const size_t before = layers.size();
      for (const Layer& beauty : beauties)
        std::ranges::copy(find_passes(frame_.image, beauty, pattern), std::back_inserter(layers));
      if (layers.size() == before)
        fail("has no pass ", in_quotes(pattern), "; ", describe_layers(frame_.image));
    }
    return layers;
  }

  void add_target(const Layer& layer) {
    if (std::ranges::count(frame_.targets, layer, &Target::layer) != 0) return;
    Target& target = frame_.targets.emplace_back(Target{.layer = layer});
    choose_content(target, part_of(target).channels[layer.components.front()].type, settings_.content);
    target.denoises_alpha = settings_.alpha == MF_ALPHA_DENOISE && layer.alpha;
    // From EXR to EXR, an alpha that is kept is not even converted.
    target.pixels = load_pixels(frame_.image, layer, target.coding, target.denoises_alpha || !stays_exr_);
  }

  void add_guides(Target& target) {
    target.albedo = guide_for(target, Role::kAlbedo);
    target.normal = guide_for(target, Role::kNormal);
    if (!target.normal || target.albedo) return;
    const std::string warning = text("the normal ", target.normal->origin,
                                     " is not used, because no network takes a normal without an albedo");
    if (std::ranges::count(frame_.warnings, warning) == 0) frame_.warnings.push_back(warning);
    target.normal.reset();
  }

  std::shared_ptr<Guide> guide_for(const Target& target, Role role) {
    const bool is_albedo = role == Role::kAlbedo;
    const Source& source = is_albedo ? settings_.albedo : settings_.normal;
    const bool is_apart = !source.file.empty();
    if (is_apart && !guide_files_.contains(source.file)) guide_files_[source.file] = read_image(source.file);
    const Image& image = is_apart ? guide_files_.at(source.file) : frame_.image;
    return naming_failures(is_apart ? source.file : settings_.input, [&]() -> std::shared_ptr<Guide> {
      std::optional<Layer> layer;
      if (source.is_given()) {
        layer = choose_layer(image, role, source.layer, is_albedo ? "--albedo-layer" : "--normal-layer");
      } else if (settings_.guides_sought >= (is_albedo ? MF_GUIDES_ALBEDO : MF_GUIDES_ALBEDO_NORMAL)) {
        layer = find_guide(image, role, target.layer);
      }
      if (!layer) return nullptr;
      const Window& window = part_of(target).window;
      for (const LoadedGuide& loaded : guides_) {
        if (loaded.role == role && loaded.layer == *layer && loaded.window == window) return loaded.guide;
      }
      std::string origin = in_quotes(display_name(image, *layer));
      if (is_apart) origin = layer->name.empty() ? source.file : text(origin, " of ", source.file);
      auto guide = std::make_shared<Guide>(Guide{origin, load_guide(part_of(target), image, *layer, role)});
      guides_.push_back({role, *layer, window, guide});
      return guide;
    });
  }

  [[nodiscard]] const Part& part_of(const Target& target) const {
    return frame_.image.parts[target.layer.part];
  }

  struct LoadedGuide {
    Role role;
    Layer layer;
    Window window;
    std::shared_ptr<Guide> guide;
  };

  const FrameSettings& settings_;
  Frame frame_;
  bool stays_exr_;
  std::map<std::string, Image> guide_files_;
  std::vector<LoadedGuide> guides_;
};

}  // namespace

Frame read_frame(const FrameSettings& settings) {
  Frame frame = FrameReader(settings).read();
  if (frame.targets.size() > 1 && writable_format_of(settings.output) != FileFormat::kExr)
    fail(settings.output, ": only EXR can hold several denoised layers");
  return frame;
}

}  // namespace midframe::tool

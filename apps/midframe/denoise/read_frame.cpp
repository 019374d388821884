#include <algorithm>
#include <map>

#include "denoise/frame.h"
#include "denoise/light_passes.h"
#include "image/codecs.h"
#include "image/color.h"
#include "image/formats.h"
#include "image/orientation.h"
#include "image/roles.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

Role role_of(mf_content content) {
  if (content == MF_CONTENT_ALBEDO || content == MF_CONTENT_ALBEDO_SRGB) return Role::kAlbedo;
  // Bakers mark lightmaps as data.
  if (content == MF_CONTENT_LIGHTMAP || content == MF_CONTENT_LIGHTMAP_DIRECTIONAL) return Role::kAnyPicture;
  return content == MF_CONTENT_NORMAL ? Role::kNormal : Role::kBeauty;
}

std::vector<Layer> choose_layers(const Image& image, Role role, const std::string& name, const char* flag) {
  if (!name.empty()) return named_layers(image, name);
  try {
    return find_layers(image, role);
  } catch (const Failure& failure) {
    fail(failure.what(), list_layers(image).empty() ? "" : text("; choose one with ", flag));
  }
}

// Integer files are decoded to linear light on loading. So a content that says "sRGB-encoded" is left to the
// library only for a float file.
void choose_content(Target& target, const Image& image, std::optional<mf_content> wanted) {
  const Part& part = image.parts[target.layer.part];
  const bool integers = is_normalised(sample_type_of(image, target.layer));
  target.content = wanted.value_or(
      integers && !(part.color && is_linear_or_hdr(*part.color)) ? MF_CONTENT_LDR : MF_CONTENT_HDR);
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
  if (role == Role::kNormal && !is_normalised(sample_type_of(image, layer))) unpack_normals(pixels);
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
    const std::vector<Layer> found = naming_failures(settings_.input, [&] { return main_layers(); });
    const std::vector<Layer> chosen = settings_.layers.empty() ? choose_among(found) : found;
    naming_failures(settings_.input, [&] {
      for (const Layer& layer : chosen) add_target(layer, std::nullopt);
      for (const std::string& pattern : settings_.passes) add_passes(chosen, pattern);
    });
    if (settings_.layers.empty()) {
      warn_of_the_rest(found);
      warn_of_deep_parts();
    }
    if (settings_.alpha == MF_ALPHA_DENOISE && std::ranges::none_of(frame_.targets, &Target::denoises_alpha))
      frame_.warnings.emplace_back("there is no alpha to denoise");
    for (Target& target : frame_.targets) {
      if (is_color(target.content)) add_guides(target);
      if (settings_.reads_motion) add_motion(target);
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

    return choose_layers(image, main_role(), "", "--layer");
  }

  [[nodiscard]] Role main_role() const { return role_of(settings_.content.value_or(MF_CONTENT_HDR)); }

  std::vector<Layer> choose_among(const std::vector<Layer>& found) {
    if (found.size() == 1) return found;
    std::vector<Layer> layers;
    std::ranges::copy_if(found, std::back_inserter(layers), [&](const Layer& layer) {
      return !is_composite(frame_.image, layer) && suits_given_guide(layer, Role::kAlbedo) &&
             suits_given_guide(layer, Role::kNormal);
    });
    if (layers.empty()) return {found.front()};
    if (!stays_exr_) layers.resize(1);
    return layers;
  }

  // A guide that the user gives belongs to one view and view layer, unless its name or its file covers
  // several.
  bool suits_given_guide(const Layer& beauty, Role role) {
    if (!source_of(role).is_given()) return true;
    const Place wanted = Passes(frame_.image).describe(beauty).place;
    const Passes passes(image_of(role));
    return std::ranges::any_of(given_guides(role), [&](const Layer& guide) {
      const Place place = passes.describe(guide).place;
      return place == wanted || (place == Place{.view = wanted.view} && !place.view.empty());
    });
  }

  void warn_of_the_rest(std::vector<Layer> layers) {
    if (stays_exr_ && main_role() == Role::kBeauty)
      std::ranges::copy(find_unknown_colors(frame_.image), std::back_inserter(layers));
    for (const Role role : {Role::kAlbedo, Role::kNormal}) {
      if (source_of(role).layer.empty() || !source_of(role).file.empty()) continue;
      for (const Layer& guide : given_guides(role)) std::erase(layers, guide);
    }
    std::vector<std::string> names;
    std::vector<std::string> passes;
    for (const Layer& layer : layers) {
      if (std::ranges::count(frame_.targets, layer, &Target::layer) != 0) continue;
      names.push_back(in_quotes(display_name(frame_.image, layer)));
      const std::string pass = layer.name.substr(layer.name.rfind('.') + 1);
      const auto leads_to_it = [&](const Target& target) {
        return std::ranges::count(find_passes(frame_.image, target.layer, pass), layer) != 0;
      };
      if (stays_exr_ && !pass.empty() && std::ranges::any_of(frame_.targets, leads_to_it))
        passes.push_back(pass);
    }
    if (names.empty()) return;
    // --layer takes the beauty's place, so --passes is the better advice wherever it reaches.
    const std::string advice = passes.size() == names.size()
                                   ? text("add --passes '", join(passes, ","), "' to denoise these too")
                                   : "to denoise these too, give --layer for each, and for the beauty";
    frame_.warnings.push_back(
        text("not denoised: ", join(names, ", "), "; ", stays_exr_ ? advice : "--layer chooses the layer"));
  }

  void warn_of_deep_parts() {
    std::vector<std::string> names;
    for (const Part& part : frame_.image.parts) {
      if (is_deep(part)) names.push_back(in_quotes(part.name));
    }
    if (!names.empty()) frame_.warnings.push_back("deep parts are not denoised: " + join(names, ", "));
  }

  void add_passes(const std::vector<Layer>& beauties, const std::string& pattern) {
    bool is_found = false;
    for (const Layer& beauty : beauties) {
      for (const Layer& pass : find_passes(frame_.image, beauty, pattern)) {
        add_target(pass, beauty);
        is_found = true;
      }
    }
    if (!is_found) fail("has no pass ", in_quotes(pattern), "; ", describe_layers(frame_.image));
  }

  void add_target(const Layer& layer, const std::optional<Layer>& beauty) {
    if (std::ranges::count(frame_.targets, layer, &Target::layer) != 0) return;
    Target& target = frame_.targets.emplace_back(Target{.layer = layer, .beauty = beauty});
    choose_content(target, frame_.image, settings_.content);
    target.denoises_alpha = settings_.alpha == MF_ALPHA_DENOISE && layer.alpha;
    // From EXR to EXR, an alpha that is kept is not even converted.
    target.pixels = load_pixels(frame_.image, layer, target.coding, target.denoises_alpha || !stays_exr_);
  }

  void add_guides(Target& target) {
    target.albedo = guide_for(target, Role::kAlbedo);
    target.normal = guide_for(target, Role::kNormal);
    if (target.albedo && is_divided_by_color(frame_.image, target.layer))
      target.albedo = std::make_shared<Guide>(untextured_albedo(frame_.image, target.layer));
    if (!target.normal || target.albedo) return;
    const std::string warning = text("the normal ", target.normal->origin,
                                     " is not used, because no network takes a normal without an albedo");
    if (std::ranges::count(frame_.warnings, warning) == 0) frame_.warnings.push_back(warning);
    target.normal.reset();
  }

  // Targets of one place and window share them.
  void add_motion(Target& target) {
    const Passes passes(frame_.image);
    for (const Target& other : frame_.targets) {
      if (other.motion && part_of(other).window == part_of(target).window &&
          passes.describe(other.layer).place == passes.describe(target.layer).place) {
        target.motion = other.motion;
        return;
      }
    }
    target.motion = std::make_shared<MotionPasses>(
        read_motion_passes(frame_.image, settings_.input, target.layer, settings_.motion, true));
    std::ranges::copy(target.motion->warnings, std::back_inserter(frame_.warnings));
  }

  [[nodiscard]] const Source& source_of(Role role) const {
    return role == Role::kAlbedo ? settings_.albedo : settings_.normal;
  }

  [[nodiscard]] const std::string& file_of(Role role) const {
    return source_of(role).file.empty() ? settings_.input : source_of(role).file;
  }

  const Image& image_of(Role role) {
    const std::string& file = source_of(role).file;
    if (file.empty()) return frame_.image;
    if (!guide_files_.contains(file)) {
      Image& guide = guide_files_[file] = read_image(file);
      // A guide that lacks the input's orientation tag may be stored as the input is.
      const Window& own = guide.parts.front().window;
      const Window& shown = frame_.image.parts.front().window;
      if (guide.orientation == kUpright && own.width != shown.width && own.width == shown.height &&
          own.height == shown.width)
        turn_upright(guide.parts.front(), frame_.image.orientation);
    }
    return guide_files_.at(file);
  }

  std::vector<Layer> given_guides(Role role) {
    const Image& image = image_of(role);
    return naming_failures(file_of(role), [&] {
      return choose_layers(image, role, source_of(role).layer,
                           role == Role::kAlbedo ? "--albedo-layer" : "--normal-layer");
    });
  }

  std::shared_ptr<Guide> guide_for(const Target& target, Role role) {
    const Source& source = source_of(role);
    const bool is_apart = !source.file.empty();
    const Image& image = image_of(role);
    const std::vector<Layer> given = source.is_given() ? given_guides(role) : std::vector<Layer>();
    return naming_failures(file_of(role), [&]() -> std::shared_ptr<Guide> {
      std::optional<Layer> layer;
      if (source.is_given()) {
        const std::vector<Layer> nearest =
            nearest_to(Passes(frame_.image).describe(target.layer).place, image, given);
        // A name that is still ambiguous fails there.
        layer =
            nearest.size() > 1 && !source.layer.empty() ? named_layer(image, source.layer) : nearest.front();
      } else if (settings_.guides_sought >=
                 (role == Role::kAlbedo ? MF_GUIDES_ALBEDO : MF_GUIDES_ALBEDO_NORMAL)) {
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
  if (frame.image.has_photoshop_layers && writable_format_of(settings.output) == FileFormat::kTiff) {
    fail(settings.input,
         ": its Photoshop layers cannot be denoised, and would hide the result if they were "
         "kept; flatten it first, or write another format");
  }
  return frame;
}

}  // namespace midframe::tool

#include "denoise/light_passes.h"

#include <algorithm>

#include "image/passes.h"

namespace midframe::tool {
namespace {

constexpr std::string_view kLobes[] = {"diffuse", "glossy", "transmission", "subsurface"};

// The lobe, if the pass is named for one and has one of these endings.
std::string_view lobe_of(const Pass& pass, std::initializer_list<std::string_view> endings) {
  for (const std::string_view lobe : kLobes) {
    for (const std::string_view ending : endings) {
      const std::string name = std::string(lobe).append(ending);
      if (pass.name == name || other_spelling(pass.name) == name) return lobe;
    }
  }
  return {};
}

std::string_view lobe_of_light(const Pass& pass) {
  return lobe_of(pass, {"direct", "indirect", "dir", "ind"});
}
std::string_view lobe_of_color(const Pass& pass) { return lobe_of(pass, {"color", "col"}); }

bool lies_beside(const Image& image, const Pass& pass, const Pass& other) {
  return pass.place == other.place &&
         image.parts[pass.layer.part].window == image.parts[other.layer.part].window;
}

}  // namespace

bool is_divided_by_color(const Image& image, const Layer& pass) {
  const Passes passes(image);
  const Pass light = passes.describe(pass);
  // Arnold has passes of the same names, which are simply added.
  const bool is_blenders = std::ranges::any_of(passes.all(), [&](const Pass& other) {
    return other.name == "combined" && other.place == light.place;
  });
  return is_blenders ? !lobe_of_light(light).empty() : find_color_pass(image, pass).has_value();
}

std::optional<Layer> find_color_pass(const Image& image, const Layer& pass) {
  const Passes passes(image);
  const Pass light = passes.describe(pass);
  const std::string_view lobe = lobe_of_light(light);
  for (const Pass& other : passes.all()) {
    if (!lobe.empty() && lobe_of_color(other) == lobe && lies_beside(image, light, other)) return other.layer;
  }
  return std::nullopt;
}

Guide untextured_albedo(const Image& image, const Layer& pass) {
  const std::optional<Layer> color = find_color_pass(image, pass);
  Pixels pixels = load_pixels(image, color.value_or(pass), IntegerCoding::kSrgb, false);
  for (float& value : pixels.values) value = !color || value > 0 ? 1 : 0;
  return {"white", std::move(pixels), true};
}

std::vector<Layer> find_possible_terms(const Image& image, const Layer& beauty) {
  const Passes passes(image);
  const Pass whole = passes.describe(beauty);
  std::vector<Layer> layers;
  for (const Pass& pass : passes.all()) {
    const bool is_light = pass.kind != PassKind::kData && pass.kind != PassKind::kNormal &&
                          pass.kind != PassKind::kAlbedo && lobe_of_color(pass).empty();
    if (is_light && pass.layer != beauty && lies_beside(image, pass, whole) &&
        pass.layer.components.size() == beauty.components.size())
      layers.push_back(pass.layer);
  }
  return layers;
}

}  // namespace midframe::tool

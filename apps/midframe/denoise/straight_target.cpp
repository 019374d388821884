#include "denoise/straight_target.h"

#include "alpha/mirror.h"

namespace midframe::tool {
namespace {

// Always, except from premultiplied floats to premultiplied floats, which may hold light without alpha.
bool filters_straight_color(const Target& target, const Image& image, const FrameSettings& settings) {
  if (!is_color(target.content) || is_opaque(target.pixels)) return false;
  const SampleType type = sample_type_of(image, target.layer);
  if (!is_premultiplied(image) || is_normalised(type)) return true;
  return target.coding == IntegerCoding::kSrgb &&
         stores_straight_color(settings.output, type, settings.bit_depth);
}

}  // namespace

void straighten_target(Target& target, const Image& image, const FrameSettings& settings) {
  if (!filters_straight_color(target, image, settings)) return;
  const Holes& holes = target.holes.emplace(find_holes(target.pixels, is_premultiplied(image)));
  std::vector<size_t> sources = mirror_sources(holes, {target.pixels.width, target.pixels.height});
  straighten_and_fill(target.pixels, holes, is_premultiplied(image));
  drop_lamp_sources(sources, target.pixels, holes);
  copy_from_sources(target.pixels, sources);
  for (Guide* guide : {target.albedo.get(), target.normal.get()}) {
    if (guide == nullptr) continue;
    straighten_guide(guide->pixels, target.pixels, holes);
    copy_from_sources(guide->pixels, sources);
  }
}

void finish_targets(Frame& frame) {
  for (Target& target : frame.targets) {
    if (target.holes) restore_alpha_form(target.pixels, *target.holes, is_premultiplied(frame.image));
  }
}

}  // namespace midframe::tool

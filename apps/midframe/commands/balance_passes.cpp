#include "commands/balance_passes.h"

#include <algorithm>
#include <deque>
#include <map>
#include <midframe/midframe.hpp>

#include "denoise/light_passes.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

// Lamps' edges and empty film alone move the beauty by well under this.
constexpr double kNotableChange = 0.02;

// Views of a frame's layers, which last as long as this does.
class LayerViews {
 public:
  explicit LayerViews(const Frame& frame) : frame_(frame) {}

  const mf_image* noisy(const Layer& layer) {
    const auto [place, is_new] = loaded_.try_emplace({layer.part, layer.components.front()});
    if (is_new) place->second = load_pixels(frame_.image, layer, IntegerCoding::kSrgb, false);
    return view_of(place->second);
  }

  // Null unless it is a target.
  const mf_image* denoised(const Layer& layer) {
    const auto target = std::ranges::find(frame_.targets, layer, &Target::layer);
    return target != frame_.targets.end() ? view_of(target->pixels) : nullptr;
  }

 private:
  const mf_image* view_of(const Pixels& pixels) {
    return &views_.emplace_back(image(pixels.values.data(), pixels.width, pixels.height, pixels.channels));
  }

  const Frame& frame_;
  std::map<std::pair<size_t, size_t>, Pixels> loaded_;
  std::deque<mf_image> views_;
};

}  // namespace

void balance_passes(Frame& frame) {
  for (const Target& beauty : frame.targets) {
    if (beauty.content != MF_CONTENT_HDR && beauty.content != MF_CONTENT_LDR) continue;
    if (std::ranges::count(frame.targets, beauty.layer, &Target::beauty) == 0) continue;
    LayerViews views(frame);
    std::vector<mf_light_pass> passes;
    for (const Layer& layer : find_possible_terms(frame.image, beauty.layer)) {
      mf_light_pass& pass =
          passes.emplace_back(mf_light_pass{.noisy = views.noisy(layer), .denoised = views.denoised(layer)});
      if (const std::optional<Layer> color = find_color_pass(frame.image, layer)) {
        pass.color = views.noisy(*color);
        pass.denoised_color = views.denoised(*color);
      }
    }
    const mf_balance_result result =
        balance_light_passes(*views.noisy(beauty.layer), *views.denoised(beauty.layer), passes);
    if (result.beauty_change <= kNotableChange) continue;
    frame.warnings.push_back(
        text(in_quotes(display_name(frame.image, beauty.layer)), " took on ",
             decimals(100 * result.beauty_change, 0),
             "% of noise to stay the sum of its passes; name every noisy pass in --passes"));
  }
}

}  // namespace midframe::tool

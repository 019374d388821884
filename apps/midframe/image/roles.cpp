#include "image/roles.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "support/failure.h"
#include "support/wildcards.h"

namespace midframe::tool {
namespace {

using PassList = std::vector<Pass>;

template <class Test>
PassList filter(const PassList& passes, const Test& keep) {
  PassList kept;
  std::ranges::copy_if(passes, std::back_inserter(kept), keep);
  return kept;
}

PassList of_kind(const PassList& passes, PassKind kind) {
  return filter(passes, [&](const Pass& pass) { return pass.kind == kind; });
}

PassList in_place(const PassList& passes, const Place& place) {
  return filter(passes, [&](const Pass& pass) { return pass.place == place; });
}

std::vector<Layer> layers_of(const PassList& passes) {
  std::vector<Layer> layers;
  layers.reserve(passes.size());
  for (const Pass& pass : passes) layers.push_back(pass.layer);
  return layers;
}

bool has_layer(const PassList& passes, const Layer& layer) {
  return std::ranges::count(passes, layer, &Pass::layer) > 0;
}

bool is_guide(const Pass& pass) { return pass.kind == PassKind::kAlbedo || pass.kind == PassKind::kNormal; }

bool has_guides(const PassList& all, const Place& place) {
  return std::ranges::any_of(all, [&](const Pass& pass) { return pass.place == place && is_guide(pass); });
}

PassList passes_of(const Passes& passes) {
  PassList all = passes.all();
  const bool is_vray = std::ranges::any_of(all, is_vray_pass, &Pass::name);
  for (Pass& pass : all) {
    if (pass.kind == PassKind::kAlbedoInVray) pass.kind = is_vray ? PassKind::kAlbedo : PassKind::kComponent;
  }
  return all;
}

// The best first.
PassList guides_among(const PassList& passes, Role role) {
  PassList guides = of_kind(passes, role == Role::kAlbedo ? PassKind::kAlbedo : PassKind::kNormal);
  std::ranges::stable_sort(guides, {}, &Pass::rank);
  return guides;
}

// Plain channels in parts of any name; else the only layer there is.
PassList plain_or_only(const PassList& passes) {
  if (passes.size() == 1) return passes;
  return filter(passes, [](const Pass& pass) { return !pass.layer.has_prefix; });
}

// For passes among which none has a name that only beauties have.
PassList guess_beauties(const PassList& passes, bool takes_components) {
  if (PassList likely = of_kind(passes, PassKind::kPerhapsBeauty); !likely.empty()) return likely;
  return plain_or_only(filter(passes, [&](const Pass& pass) {
    return pass.kind == PassKind::kUnknown || (takes_components && pass.kind == PassKind::kComponent);
  }));
}

bool is_denoised_already(const PassList& all, const Pass& pass) {
  return pass.name == "combined" && std::ranges::any_of(all, [&](const Pass& other) {
           return other.name == "noisyimage" && other.place == pass.place;
         });
}

PassList beauties_among(const PassList& all, const Image& image) {
  PassList beauties = filter(all, [&](const Pass& pass) {
    return pass.kind == PassKind::kBeauty && !is_denoised_already(all, pass);
  });
  const bool has_named_beauty = !beauties.empty();
  const auto guess_among = [&](const auto& belongs, bool takes_components) {
    if (std::ranges::none_of(beauties, belongs))
      std::ranges::copy(guess_beauties(filter(all, belongs), takes_components), std::back_inserter(beauties));
  };
  std::set<std::string> views;
  for (const Pass& pass : all) views.insert(pass.place.view);
  for (const std::string& view : views)
    guess_among([&](const Pass& pass) { return pass.place.view == view; }, !has_named_beauty);
  // Guides show that there is a view layer, whatever its beauty is called.
  for (const Pass& guide : filter(all, is_guide))
    guess_among([&](const Pass& pass) { return pass.place == guide.place; }, false);

  std::ranges::stable_sort(beauties, {}, [&](const Pass& pass) {
    const std::vector<std::string>& declared = image.parts[pass.layer.part].views;
    return std::tuple(!declared.empty() && pass.place.view != declared.front(), pass.rank,
                      !has_guides(all, pass.place));
  });
  return beauties;
}

// Where several parts each have a beauty, each part is a render of its own.
PassList without_other_renders(const PassList& all, const PassList& beauties, const Pass& own) {
  std::set<size_t> parts;
  for (const Pass& beauty : in_place(beauties, own.place)) parts.insert(beauty.layer.part);
  if (parts.erase(own.layer.part) == 0) return all;
  return filter(all, [&](const Pass& pass) {
    return !parts.contains(pass.layer.part) || has_layer(beauties, pass.layer);
  });
}

// Compositors move a beauty out of its view layer and leave the guides, or the other way round. Such guides
// serve only where they cannot be another beauty's.
PassList stray_guides(const PassList& guides, const PassList& beauties, const Place& own) {
  const bool has_one_view =
      std::ranges::all_of(beauties, [&](const Pass& beauty) { return beauty.place.view == own.view; });
  std::set<std::string> rendered;
  for (const Pass& beauty : beauties) {
    if (beauty.place.view == own.view) rendered.insert(beauty.place.view_layer);
  }
  const bool is_one_of_several =
      rendered.size() > 1 && (rendered.contains(own.view_layer) || own.view_layer.empty());
  PassList strays = filter(guides, [&](const Pass& guide) {
    const auto& [view_layer, view] = guide.place;
    if (view != own.view && !(view.empty() && has_one_view)) return false;
    return view_layer == own.view_layer ||
           (!is_one_of_several && (view_layer.empty() || own.view_layer.empty()));
  });
  const bool is_ambiguous =
      std::ranges::any_of(strays, [&](const Pass& guide) { return guide.place != strays.front().place; });
  if (is_ambiguous) strays.clear();
  return strays;
}

}  // namespace

std::vector<Layer> find_unknown_colors(const Image& image) {
  const PassList all = passes_of(Passes(image));
  const PassList beauties = beauties_among(all, image);
  return layers_of(filter(all, [&](const Pass& pass) {
    return (pass.kind == PassKind::kUnknown || pass.kind == PassKind::kPerhapsBeauty) &&
           pass.layer.components.size() == 3 && !has_layer(beauties, pass.layer);
  }));
}

bool is_composite(const Image& image, const Layer& beauty) {
  const Passes passes(image);
  const Place place = passes.describe(beauty).place;
  return place.view_layer == "Composite" && !has_guides(passes.all(), place) &&
         std::ranges::any_of(of_kind(passes.all(), PassKind::kBeauty),
                             [&](const Pass& other) { return has_guides(passes.all(), other.place); });
}

std::optional<Layer> find_guide(const Image& image, Role role, const Layer& beauty) {
  const Passes passes(image);
  const Pass own = passes.describe(beauty);
  const PassList all = passes_of(passes);
  const PassList beauties = beauties_among(all, image);
  const PassList guides = filter(guides_among(without_other_renders(all, beauties, own), role),
                                 [&](const Pass& pass) { return pass.layer != beauty; });
  PassList found = in_place(guides, own.place);
  if (found.empty()) found = stray_guides(guides, beauties, own.place);
  if (found.empty()) return std::nullopt;
  // Of guides with one name, that in the beauty's own part.
  return std::ranges::min(
             found, {},
             [&](const Pass& pass) { return std::pair(pass.rank, pass.layer.part != beauty.part); })
      .layer;
}

std::vector<Layer> find_passes(const Image& image, const Layer& beauty, const std::string& pattern) {
  const Passes passes(image);
  const Place place = passes.describe(beauty).place;
  const std::string wanted = simplified(pattern);
  const auto matches = [&](std::string_view name) { return matches_wildcards(wanted, name); };
  return layers_of(filter(in_place(passes_of(passes), place), [&](const Pass& pass) {
    if (pass.kind == PassKind::kData) return pass.name == wanted;
    return !is_guide(pass) && (matches(pass.name) || matches(other_spelling(pass.name)));
  }));
}

std::vector<Layer> find_layers(const Image& image, Role role) {
  const PassList all = passes_of(Passes(image));
  PassList found;
  if (role == Role::kBeauty || role == Role::kAnyPicture) {
    found = beauties_among(all, image);
    if (found.empty() && role == Role::kAnyPicture) found = plain_or_only(all);
  } else {
    for (const Pass& guide : guides_among(all, role)) {
      if (in_place(found, guide.place).empty()) found.push_back(guide);
    }
    // Beside a guide of the other kind, plain R, G, B is a beauty.
    if (std::ranges::none_of(all, is_guide)) {
      for (const Pass& pass : plain_or_only(all)) {
        if (in_place(found, pass.place).empty()) found.push_back(pass);
      }
    }
  }
  if (found.empty()) {
    const char* const kind = role == Role::kAlbedo   ? "an albedo"
                             : role == Role::kNormal ? "a normal"
                                                     : "a beauty";
    fail("has no layer that is known as ", kind, "; ", describe_layers(image));
  }
  return layers_of(found);
}

std::vector<Layer> nearest_to(const Place& place, const Image& image, const std::vector<Layer>& layers) {
  const Passes passes(image);
  PassList all;
  for (const Layer& layer : layers) all.push_back(passes.describe(layer));
  if (const PassList found = in_place(all, place); !found.empty()) return layers_of(found);
  const PassList in_view = filter(all, [&](const Pass& pass) { return pass.place.view == place.view; });
  return in_view.empty() ? layers : layers_of(in_view);
}

}  // namespace midframe::tool

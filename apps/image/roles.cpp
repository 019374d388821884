#include "image/roles.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <span>
#include <string_view>

#include "support/failure.h"

namespace midframe::tool {
namespace {

// In order of preference, in lower case and with no spaces or underscores. Where Blender's own denoiser ran,
// "Combined" is clean already and "Noisy Image" is the render.
constexpr std::string_view kBeautyNames[] = {"",  "noisyimage", "combined", "rgba",  "rgb",   "beauty",
                                             "c", "ci",         "rgbcolor", "color", "colour"};
constexpr std::string_view kAlbedoNames[] = {"denoisingalbedo", "denoisealbedo", "denoisealbedonoice",
                                             "albedo",          "diffusealbedo", "vraydiffusefilter",
                                             "diffusefilter"};
constexpr std::string_view kNormalNames[] = {
    "denoisingnormal", "vraybumpnormals", "bumpnormals", "shnormal", "ns", "normal", "normals", "nn", "n",
    "nnoice",          "worldnormals"};

// "diffuse" is the albedo in V-Ray but a lit pass in Arnold and others. V-Ray's normals give it away.
constexpr std::string_view kVrayAlbedoNames[] = {"diffuse"};
constexpr std::string_view kVrayNormalNames[] = {"vraybumpnormals", "bumpnormals", "worldnormals"};

// Multi-view files put the view after the pass.
constexpr std::string_view kViewNames[] = {"left", "right", "main"};

using Names = std::span<const std::string_view>;

// "ViewLayer.Denoising Albedo.left" has the pass "denoisingalbedo" in the scope "viewlayer.left".
struct Candidate {
  Layer layer;
  std::string scope;
  std::string pass;
};

bool is_among(Names names, const std::string& name) { return std::ranges::count(names, name) > 0; }

std::string take_last_piece(std::string& name) {
  const size_t dot = name.rfind('.');
  std::string piece = name.substr(dot + 1);
  name.erase(dot == std::string::npos ? 0 : dot);
  return piece;
}

std::string simplified(const std::string& name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char letter) { return letter == ' ' || letter == '_'; });
  return result;
}

Candidate parse(const Image& image, const Layer& layer) {
  std::string scope = simplified(layer.name);
  std::string pass = take_last_piece(scope);
  std::string view;
  if (is_among(kViewNames, pass)) {
    view = pass;
  } else if (std::string part = lower_case(image.parts[layer.part].name); !part.empty()) {
    // Or the view is only in the name of the part.
    if (const std::string piece = take_last_piece(part); is_among(kViewNames, piece)) view = piece;
  }
  if (pass == view) pass = take_last_piece(scope);
  if (!view.empty() && view != "main") scope += '.' + view;
  return {layer, scope, pass};
}

std::vector<Candidate> candidates_of(const Image& image) {
  std::vector<Candidate> candidates;
  for (const Layer& layer : list_layers(image)) candidates.push_back(parse(image, layer));
  return candidates;
}

template <class Test>
std::vector<Candidate> filter(std::vector<Candidate> candidates, const Test& keep) {
  std::erase_if(candidates, [&](const Candidate& candidate) { return !keep(candidate); });
  return candidates;
}

// All that have the most preferred of the names that occur.
std::vector<Candidate> best_named(const std::vector<Candidate>& candidates, Names names) {
  for (const std::string_view name : names) {
    std::vector<Candidate> found = filter(candidates, [&](const Candidate& c) { return c.pass == name; });
    if (!found.empty()) return found;
  }
  return {};
}

std::vector<Candidate> best_guides(const std::vector<Candidate>& candidates, Role role) {
  if (role == Role::kNormal) return best_named(candidates, kNormalNames);
  std::vector<Candidate> found = best_named(candidates, kAlbedoNames);
  if (found.empty() && !best_named(candidates, kVrayNormalNames).empty()) {
    return best_named(candidates, kVrayAlbedoNames);
  }
  return found;
}

bool is_guide(const Candidate& candidate) {
  return is_among(kAlbedoNames, candidate.pass) || is_among(kNormalNames, candidate.pass);
}

// Plain R, G, B in a part of any name; else the only layer there is.
std::optional<Layer> plain_or_only(const std::vector<Candidate>& candidates) {
  for (const Candidate& candidate : candidates) {
    if (!candidate.layer.has_prefix) return candidate.layer;
  }
  if (candidates.size() == 1) return candidates.front().layer;
  return std::nullopt;
}

}  // namespace

std::vector<Layer> find_beauties(const Image& image) {
  const std::vector<Candidate> all = candidates_of(image);
  std::vector<Candidate> named = best_named(all, kBeautyNames);
  if (named.empty()) {
    const std::optional<Layer> layer =
        plain_or_only(filter(all, [](const Candidate& c) { return !is_guide(c); }));
    return layer ? std::vector{*layer} : std::vector<Layer>();
  }
  // Blender may add the compositor's result, which has no guides, under the same pass name.
  std::set<std::string> guided_scopes;
  for (const Candidate& guide : filter(all, is_guide)) guided_scopes.insert(guide.scope);
  std::ranges::stable_partition(named, [&](const Candidate& c) { return guided_scopes.contains(c.scope); });
  std::vector<Layer> layers;
  layers.reserve(named.size());
  for (const Candidate& candidate : named) layers.push_back(candidate.layer);
  return layers;
}

std::optional<Layer> find_guide(const Image& image, Role role, const Layer& beauty) {
  const std::string scope = parse(image, beauty).scope;
  const std::vector<Candidate> others =
      filter(candidates_of(image), [&](const Candidate& c) { return c.layer != beauty; });
  for (const std::string& wanted : {scope, std::string()}) {
    const std::vector<Candidate> found =
        best_guides(filter(others, [&](const Candidate& c) { return c.scope == wanted; }), role);
    if (!found.empty()) return found.front().layer;
  }
  // Compositors move the beauty to plain R, G, B and leave the guides under their view layer.
  const std::vector<Candidate> found = best_guides(others, role);
  if (scope.empty() && found.size() == 1) return found.front().layer;
  return std::nullopt;
}

std::vector<Layer> find_passes(const Image& image, const Layer& beauty, const std::string& pattern) {
  const std::string scope = parse(image, beauty).scope;
  std::vector<Layer> passes;
  for (const Candidate& c : candidates_of(image)) {
    if (c.scope == scope && !is_guide(c) && fnmatch(simplified(pattern).c_str(), c.pass.c_str(), 0) == 0)
      passes.push_back(c.layer);
  }
  return passes;
}

Layer find_layer(const Image& image, Role role) {
  if (role == Role::kBeauty) {
    const std::vector<Layer> beauties = find_beauties(image);
    if (beauties.empty()) fail("has no layer that is known as a beauty; ", describe_layers(image));
    return beauties.front();
  }
  const std::vector<Candidate> all = candidates_of(image);
  if (const std::vector<Candidate> found = best_guides(all, role); !found.empty()) return found.front().layer;
  // Beside a guide of the other kind, plain R, G, B is a beauty.
  const std::optional<Layer> layer = std::ranges::any_of(all, is_guide) ? std::nullopt : plain_or_only(all);
  if (!layer) {
    fail("has no layer that is known as ", role == Role::kAlbedo ? "an albedo; " : "a normal; ",
         describe_layers(image));
  }
  return *layer;
}

}  // namespace midframe::tool

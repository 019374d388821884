#include "image/layers.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <string_view>

#include "image/pass_names.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

// A production file has a hundred layers, and an error has one line.
constexpr size_t kMaxLayersShown = 24;

// The channels that share a prefix, by the lower-case rest of their names.
using Group = std::map<std::string, size_t, std::less<>>;
using Triple = std::array<std::string_view, 3>;

constexpr Triple kTriples[] = {{"r", "g", "b"}, {"red", "green", "blue"}, {"x", "y", "z"}};

// pbrt writes its normals with no dot.
constexpr std::pair<std::string_view, Triple> kUndottedLayers[] = {{"Ns", {"nsx", "nsy", "nsz"}},
                                                                   {"N", {"nx", "ny", "nz"}}};

std::map<std::string, Group> group_channels(const Part& part) {
  std::map<std::string, Group> as_spelled;
  for (size_t i = 0; i < part.channels.size(); ++i) {
    const std::string& name = part.channels[i].name;
    const size_t dot = name.rfind('.');
    const std::string component = lower_case(name.substr(dot + 1));
    // Chroma is usually subsampled, but it must be seen, or its Y would pass for a grey image.
    if (!holds_pixels(part.channels[i]) && component != "ry") continue;
    as_spelled[dot == std::string::npos ? "" : name.substr(0, dot)].emplace(component, i);
  }
  // Prefixes that differ only in letter case are one layer, unless they have a component in common.
  std::map<std::string, Group> groups;
  std::map<std::string, std::string> first_spellings;
  for (auto& [prefix, group] : as_spelled) {
    Group& first = groups[first_spellings.emplace(lower_case(prefix), prefix).first->second];
    const bool clashes =
        std::ranges::any_of(group, [&](const auto& entry) { return first.contains(entry.first); });
    (clashes ? groups[prefix] : first).merge(group);
  }
  return groups;
}

std::vector<size_t> find_triple(const Group& group, const Triple& names) {
  std::vector<size_t> components;
  for (const std::string_view name : names) {
    const auto found = group.find(name);
    if (found == group.end()) return {};
    components.push_back(found->second);
  }
  return components;
}

std::vector<size_t> find_components(const Group& group) {
  for (const Triple& names : kTriples) {
    if (std::vector<size_t> components = find_triple(group, names); !components.empty()) return components;
  }
  const bool is_grey = group.contains("y") && !group.contains("x") && !group.contains("ry");
  if (is_grey) return {group.at("y")};
  return {};
}

std::optional<size_t> find_alpha(const Group& group) {
  for (const char* name : {"a", "alpha"}) {
    if (const auto found = group.find(name); found != group.end()) return found->second;
  }
  return std::nullopt;
}

void add_layers_of_part(const Part& part, size_t index, std::vector<Layer>& layers) {
  const std::map<std::string, Group> groups = group_channels(part);
  const Group unprefixed = groups.contains("") ? groups.at("") : Group();
  for (const auto& [prefix, group] : groups) {
    Layer layer{prefix.empty() ? part.name : prefix, !prefix.empty(), index, find_components(group),
                find_alpha(group)};
    // RenderMan keeps the alpha of Ci in a channel of its own.
    if (!layer.alpha && lower_case(prefix) == "ci") layer.alpha = find_alpha(unprefixed);
    if (!layer.components.empty()) layers.push_back(std::move(layer));
  }
  for (const auto& [name, channel_names] : kUndottedLayers) {
    Layer layer{std::string(name), true, index, find_triple(unprefixed, channel_names)};
    if (!layer.components.empty()) layers.push_back(std::move(layer));
  }
}

std::vector<Layer> single_channels(const Image& image) {
  std::vector<Layer> layers;
  for (size_t p = 0; p < image.parts.size(); ++p) {
    const std::vector<Channel>& channels = image.parts[p].channels;
    for (size_t c = 0; c < channels.size(); ++c) {
      if (holds_pixels(channels[c])) layers.push_back({channels[c].name, true, p, {c}});
    }
  }
  return layers;
}

std::string own_name(const Image& image, const Layer& layer) {
  if (!layer.name.empty()) return layer.name;
  if (layer.components.size() == 1) return "Y";
  return lower_case(image.parts[layer.part].channels[layer.components[0]].name) == "x" ? "XYZ" : "RGB";
}

std::string respelled(const std::string& name) {
  const size_t start = name.rfind('.') + 1;
  return name.substr(0, start) + std::string(other_spelling(simplified(name.substr(start))));
}

// Tells apart layers of one name in several parts.
std::string qualified_name(const Image& image, const Layer& layer) {
  const std::string& part = image.parts[layer.part].name;
  const bool adds_nothing = image.parts.size() == 1 || part.empty() || part == layer.name;
  if (adds_nothing) return own_name(image, layer);
  // Blender calls a part such as "ViewLayer.Combined-left".
  return part.starts_with(layer.name + '-') ? part : part + '.' + layer.name;
}

std::string list_names(const Image& image, const std::vector<Layer>& layers) {
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(layers.size(), kMaxLayersShown); ++i) {
    names.push_back(in_quotes(qualified_name(image, layers[i])));
  }
  if (layers.size() > names.size()) names.push_back(text("and ", layers.size() - names.size(), " more"));
  return join(names, ", ");
}

bool has_chroma(const Part& part) {
  return std::ranges::any_of(part.channels,
                             [](const Channel& channel) { return lower_case(channel.name) == "ry"; });
}

}  // namespace

std::vector<Layer> list_layers(const Image& image) {
  std::vector<Layer> layers;
  for (size_t i = 0; i < image.parts.size(); ++i) add_layers_of_part(image.parts[i], i, layers);
  return layers;
}

std::string display_name(const Image& image, const Layer& layer) {
  const bool is_ambiguous =
      image.parts.size() > 1 && std::ranges::count(list_layers(image), layer.name, &Layer::name) > 1;
  return is_ambiguous ? qualified_name(image, layer) : own_name(image, layer);
}

std::vector<Layer> named_layers(const Image& image, const std::string& name) {
  const std::string wanted = lower_case(name);
  const auto ends_in = [](const std::string& whole, const std::string& end) {
    return ('.' + lower_case(whole)).ends_with('.' + end);
  };
  const std::function<bool(const Layer&)> tests_from_strictest[] = {
      [&](const Layer& layer) { return qualified_name(image, layer) == name; },
      [&](const Layer& layer) { return lower_case(qualified_name(image, layer)) == wanted; },
      [&](const Layer& layer) {
        return ends_in(qualified_name(image, layer), wanted) ||
               ends_in(image.parts[layer.part].name + '.' + layer.name, wanted);
      },
      [&](const Layer& layer) { return lower_case(image.parts[layer.part].name) == wanted; },
      [&](const Layer& layer) { return ends_in(simplified(layer.name), simplified(respelled(wanted))); }};
  for (const std::vector<Layer>& candidates : {list_layers(image), single_channels(image)}) {
    for (const auto& test : tests_from_strictest) {
      std::vector<Layer> matches;
      std::ranges::copy_if(candidates, std::back_inserter(matches), test);
      if (!matches.empty()) return matches;
    }
  }
  fail("has no layer ", in_quotes(name), "; ", describe_layers(image));
}

Layer named_layer(const Image& image, const std::string& name) {
  const std::vector<Layer> matches = named_layers(image, name);
  if (matches.size() > 1) fail(in_quotes(name), " could mean any of ", list_names(image, matches));
  return matches.front();
}

std::string describe_layers(const Image& image) {
  if (const std::vector<Layer> layers = list_layers(image); !layers.empty()) {
    return "its layers are " + list_names(image, layers);
  }
  if (std::ranges::any_of(image.parts, has_chroma))
    return "luminance/chroma EXR is supported only with chroma at full or half size";
  const std::vector<Layer> channels = single_channels(image);
  if (channels.empty()) return "it has only integer or subsampled channels";
  return "it has only the single channels " + list_names(image, channels);
}

}  // namespace midframe::tool

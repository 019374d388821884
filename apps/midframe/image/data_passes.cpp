#include "image/data_passes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "support/failure.h"

namespace midframe::tool {
namespace {

// All in order of preference.
constexpr std::string_view kDepthNames[] = {"depth", "z", "zdepth", "vrayzdepth"};
constexpr std::string_view kMotionNames[] = {"vector",        "motion",   "motionvector",
                                             "motionvectors", "velocity", "mv"};
constexpr std::string_view kDepthComponents[] = {"z", "v", "y", "r"};
constexpr std::string_view kMotionComponents[] = {"xy", "uv", "rg"};

// The name without its last piece.
std::string scope_of(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

std::string letters_and_digits(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char letter) { return !is_letter_or_digit(letter); });
  return result;
}

std::vector<size_t> components_of(const std::map<std::string, size_t>& group, DataRole role) {
  using Choices = std::span<const std::string_view>;
  for (const std::string_view letters :
       role == DataRole::kDepth ? Choices(kDepthComponents) : Choices(kMotionComponents)) {
    std::vector<size_t> components;
    for (const char letter : letters) {
      if (const auto found = group.find({letter}); found != group.end()) components.push_back(found->second);
    }
    if (components.size() == letters.size()) return components;
  }
  return {};
}

// Layers with the components for the role, or else every channel by itself.
std::vector<DataPass> candidates_of(const Image& image, DataRole role, bool are_channels) {
  std::vector<DataPass> passes;
  for (size_t p = 0; p < image.parts.size(); ++p) {
    const Part& part = image.parts[p];
    std::map<std::string, std::map<std::string, size_t>> groups;
    for (size_t c = 0; c < part.channels.size(); ++c) {
      const std::string& name = part.channels[c].name;
      if (!holds_pixels(part.channels[c])) continue;
      if (are_channels) passes.push_back({name, p, {c}});
      groups[scope_of(name).empty() ? part.name : scope_of(name)].emplace(
          letters_and_digits(name.substr(name.rfind('.') + 1)), c);
    }
    for (const auto& [name, group] : groups) {
      std::vector<size_t> components = components_of(group, role);
      if (are_channels || components.empty()) continue;
      passes.push_back({name, p, std::move(components)});
      if (group.contains("z") && group.contains("w"))
        passes.back().further_components = {group.at("z"), group.at("w")};
    }
  }
  const Passes names(image);
  for (DataPass& pass : passes) {
    const bool has_prefix = are_channels || pass.name != image.parts[pass.part].name;
    const Pass described = names.describe({pass.name, has_prefix, pass.part, pass.components});
    pass.place = described.place;
    pass.pass = letters_and_digits(described.name);
  }
  return passes;
}

// A file of its own may name its one view as it likes.
void drop_other_views(std::vector<DataPass>& passes, const DataSearch& search) {
  const auto is_own = [&](const DataPass& pass) { return pass.place.view == search.place.view; };
  if (std::ranges::any_of(passes, is_own)) {
    std::erase_if(passes, std::not_fn(is_own));
  } else if (!search.is_own_file && search.name.empty()) {
    std::erase_if(passes, [](const DataPass& pass) { return !pass.place.view.empty(); });
  }
}

std::string list_names(const std::vector<DataPass>& passes) {
  std::vector<std::string> names;
  for (const DataPass& pass : passes) {
    if (!pass.name.empty()) names.push_back(in_quotes(pass.name));
  }
  return join(names, ", ");
}

using Test = std::function<bool(const DataPass&)>;

std::vector<Test> tests_from_strictest(const DataSearch& search, bool are_channels) {
  if (!search.name.empty()) {
    const std::string wanted = lower_case(search.name);
    return {[=](const DataPass& pass) { return lower_case(pass.name) == wanted; },
            [=](const DataPass& pass) { return lower_case(pass.name).ends_with('.' + wanted); }};
  }
  using Names = std::span<const std::string_view>;
  std::vector<Test> tests;
  for (const std::string_view name :
       search.role == DataRole::kDepth ? Names(kDepthNames) : Names(kMotionNames)) {
    // The Z of a layer such as "Normal" is no depth.
    const auto is_named = [=](const DataPass& pass) {
      return pass.pass == name && (!are_channels || pass.place.view_layer.empty());
    };
    const std::string scope = search.place.view_layer;
    tests.emplace_back(
        [=](const DataPass& pass) { return is_named(pass) && pass.place.view_layer == scope; });
    tests.emplace_back([=](const DataPass& pass) {
      return is_named(pass) && (scope.empty() || search.is_own_file || pass.place.view_layer.empty());
    });
  }
  if (search.may_borrow && !are_channels) {
    tests.emplace_back([wanted = search.role == DataRole::kDepth ? "depth" : "vector"](const DataPass& pass) {
      return pass.pass == wanted;
    });
  }
  if (search.is_own_file && !are_channels)
    tests.emplace_back([](const DataPass& pass) { return pass.pass.empty(); });
  return tests;
}

}  // namespace

DataPass find_data_pass(const Image& image, const DataSearch& search) {
  const bool is_depth = search.role == DataRole::kDepth;
  const char* const flag = is_depth ? "--depth-layer" : "--motion-layer";
  for (const bool are_channels : is_depth ? std::vector{false, true} : std::vector{false}) {
    std::vector<DataPass> candidates = candidates_of(image, search.role, are_channels);
    drop_other_views(candidates, search);
    for (const Test& test : tests_from_strictest(search, are_channels)) {
      std::vector<DataPass> matches;
      std::ranges::copy_if(candidates, std::back_inserter(matches), test);
      if (matches.size() == 1) return matches.front();
      if (!matches.empty()) fail("choose one of ", list_names(matches), " with ", flag);
    }
  }
  const std::string others = list_names(candidates_of(image, search.role, false));
  fail("has no ", is_depth ? "depth" : "motion", " pass",
       search.name.empty() ? "" : ' ' + in_quotes(search.name),
       search.name.empty() ? text(" (in Blender, turn on ", is_depth ? "Z" : "Vector", ')') : "",
       search.may_borrow && search.name.empty() && !is_depth
           ? ", which Cycles renders only in a view layer without motion blur"
           : "",
       others.empty() ? "" : text("; ", flag, " may name ", others));
}

}  // namespace midframe::tool

#include "image/passes.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "image/color.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

constexpr std::string_view kColorComponents[] = {"r", "g", "b", "red", "green", "blue", "a", "alpha", "y"};

bool is_separator(char letter) { return std::string_view("._- ").find(letter) != std::string_view::npos; }

bool is_piece_edge(const std::string& name, size_t at) {
  return at == 0 || at == name.size() || name[at - 1] == '.' || name[at] == '.';
}

bool is_word_edge(const std::string& name, size_t at) {
  return is_piece_edge(name, at) || is_separator(name[at - 1]) || is_separator(name[at]) ||
         (std::islower(static_cast<unsigned char>(name[at - 1])) != 0 &&
          std::isupper(static_cast<unsigned char>(name[at])) != 0);
}

// Erases the last `word` that lies between two edges, with one separator.
bool erase_word(std::string& name, const std::string& word, bool (*is_edge)(const std::string&, size_t)) {
  if (word.empty()) return false;
  const std::string lower = lower_case(name);
  for (size_t end = name.size(); end >= word.size(); --end) {
    size_t start = end - word.size();
    if (lower.compare(start, word.size(), word) != 0 || !is_edge(name, start) || !is_edge(name, end))
      continue;
    const bool has_after = end < name.size() && is_separator(name[end]);
    if (start > 0 && is_separator(name[start - 1]) && (!has_after || name[start - 1] != '.')) {
      --start;
    } else if (has_after) {
      ++end;
    }
    name.erase(start, end - start);
    return true;
  }
  return false;
}

}  // namespace

Passes::Passes(const Image& image) : image_(image) {
  std::set<std::string> declared;
  for (const Part& part : image.parts) declared.insert(part.views.begin(), part.views.end());
  views_.assign(declared.begin(), declared.end());
  if (declared.empty()) views_ = {"left", "right"};
  describe_all();
  std::set<std::string> beauty_views;
  for (const Pass& pass : passes_) {
    if (pass.kind == PassKind::kBeauty) beauty_views.insert(pass.place.view);
  }
  // Beside a beauty of no view, "RGBA_left" and "RGBA_right" are light groups, unless one is the second eye.
  takes_views_from_words_ = !beauty_views.contains("") || beauty_views.size() == 2;
  find_flattened_view_layers();
  if (!takes_views_from_words_ || !flattened_view_layers_.empty()) describe_all();
  find_view_layers_without_beauty();
  if (!view_layers_without_beauty_.empty()) describe_all();
}

void Passes::describe_all() {
  passes_.clear();
  for (const Layer& layer : list_layers(image_)) passes_.push_back(describe(layer));
}

// As "fg" does beside "fg_normal". A light pass may have an albedo of its own too, so beside a beauty that
// is not enough. `name` is without its view.
bool Passes::heads_guides(const Pass& pass, const std::string& name) const {
  if (pass.kind != PassKind::kUnknown && pass.kind != PassKind::kPerhapsBeauty) return false;
  const bool has_beauty = std::ranges::count(passes_, PassKind::kBeauty, &Pass::kind) > 0;
  return std::ranges::any_of(passes_, [&](const Pass& other) {
    std::string whole = other.layer.name;
    std::ignore = take_view_of(other.layer, whole);
    if (other.kind == PassKind::kAlbedo || other.kind == PassKind::kNormal || !whole.starts_with(name + '_'))
      return false;
    const PassKind kind = meaning_of(whole.substr(name.size() + 1)).kind;
    return kind == PassKind::kNormal || (kind == PassKind::kAlbedo && !has_beauty);
  });
}

// Nuke writes "ViewLayer.Combined" as "ViewLayer_Combined".
void Passes::find_flattened_view_layers() {
  for (const Pass& pass : passes_) {
    std::string spelled = pass.layer.name;
    std::ignore = take_view_of(pass.layer, spelled);
    const std::string name = lower_case(spelled);
    if (pass.kind == PassKind::kBeauty || name.find('.') != std::string::npos || name.starts_with("denois"))
      continue;
    if (heads_guides(pass, spelled)) flattened_view_layers_.push_back(name);
    for (const std::string_view ending : {"_combined", "_noisy_image", "_beauty"}) {
      if (name.ends_with(ending))
        flattened_view_layers_.push_back(name.substr(0, name.size() - ending.size()));
    }
  }
  // "ViewLayer_001" comes before "ViewLayer".
  std::ranges::sort(flattened_view_layers_, std::greater());
}

void Passes::find_view_layers_without_beauty() {
  for (const Pass& pass : passes_) {
    if (pass.kind == PassKind::kAlbedo || pass.kind == PassKind::kNormal)
      view_layers_without_beauty_.insert(pass.place.view_layer);
  }
  for (const Pass& pass : passes_) {
    if (pass.kind == PassKind::kBeauty) view_layers_without_beauty_.erase(pass.place.view_layer);
  }
  view_layers_without_beauty_.erase("");
}

std::optional<std::string> Passes::take_view(std::string& name, std::vector<std::string> views) const {
  // A view's place is at the end of the name, and "RenderView.001" is not "RenderView".
  const std::string pieces = '.' + lower_case(name);
  std::ranges::stable_sort(views, std::greater(), [&](const std::string& view) {
    return std::pair(pieces.ends_with('.' + lower_case(view)), view.size());
  });
  for (const std::string& view : views) {
    if (erase_word(name, lower_case(view), is_piece_edge)) return view;
  }
  for (const std::string& view : views) {
    if (takes_views_from_words_ && erase_word(name, lower_case(view), is_word_edge)) return view;
  }
  return std::nullopt;
}

std::string Passes::take_view_of(const Layer& layer, std::string& name) const {
  const Part& part = image_.parts[layer.part];
  if (!part.views.empty()) return take_view(name, part.views).value_or(part.views.front());
  // Nuke calls the only view "main".
  if (lower_case(name).ends_with(".main")) name.erase(name.rfind('.'));
  if (const std::optional<std::string> view = take_view(name, views_)) return *view;
  std::string part_name = part.name;
  return take_view(part_name, views_).value_or("");
}

bool Passes::is_stored_as_data(const Layer& layer) const {
  const Part& part = image_.parts[layer.part];
  const std::string& first = part.channels[layer.components.front()].name;
  const bool is_vector = layer.components.size() == 3 && lower_case(first).ends_with('x');
  const bool is_cie_xyz = part.color && part.color->primaries == kCieXyz && !layer.has_prefix;
  if (is_vector && !is_cie_xyz) return true;
  return std::ranges::any_of(part.data_prefixes,
                             [&](const std::string& prefix) { return first.starts_with(prefix); });
}

bool Passes::is_plain_color_of_only_part(const Layer& layer) const {
  if (image_.parts.size() != 1) return false;
  const std::string first = lower_case(image_.parts.front().channels[layer.components.front()].name);
  return !layer.has_prefix && first != "y" && std::ranges::count(kColorComponents, first) > 0;
}

Pass Passes::describe(const Layer& layer) const {
  std::string name = layer.name;
  const std::string view = take_view_of(layer, name);
  for (const std::string& view_layer : flattened_view_layers_) {
    if (lower_case(name).starts_with(view_layer + '_')) name[view_layer.size()] = '.';
  }
  // Beside "fg.albedo", "fg" is the plain R, G, B of that view layer.
  if (view_layers_without_beauty_.contains(name)) name += '.';
  const size_t dot = name.rfind('.');
  const std::string last = name.substr(dot + 1);
  Pass pass{
      meaning_of(last), layer, {dot == std::string::npos ? "" : name.substr(0, dot), view}, simplified(last)};
  // Such a part is often named after the shot.
  if (pass.kind == PassKind::kData && is_plain_color_of_only_part(layer) && !names_only_data(last))
    pass.kind = PassKind::kUnknown;
  const bool is_named_for_a_role =
      !pass.name.empty() &&
      (pass.kind == PassKind::kBeauty || pass.kind == PassKind::kAlbedo || pass.kind == PassKind::kNormal);
  if (!is_named_for_a_role && is_stored_as_data(layer)) pass.kind = PassKind::kData;
  return pass;
}

bool Passes::is_data(size_t part, size_t channel) const {
  const std::vector<Channel>& channels = image_.parts[part].channels;
  const std::string& name = channels[channel].name;
  const size_t dot = name.rfind('.');
  const std::string component = lower_case(name.substr(dot + 1));
  if (std::ranges::count(kColorComponents, component) == 0) return true;
  const std::string x = lower_case(name.substr(0, dot + 1)) + 'x';
  if (component == "y" &&
      std::ranges::any_of(channels, [&](const Channel& other) { return lower_case(other.name) == x; })) {
    return true;
  }
  const PassKind kind = kind_of_channel(part, channel);
  return kind == PassKind::kData || kind == PassKind::kNormal;
}

PassKind Passes::kind_of_channel(size_t part, size_t channel) const {
  const std::string& name = image_.parts[part].channels[channel].name;
  const size_t dot = name.rfind('.');
  const bool has_prefix = dot != std::string::npos;
  return describe({has_prefix ? name.substr(0, dot) : image_.parts[part].name, has_prefix, part, {channel}})
      .kind;
}

}  // namespace midframe::tool

// Finds beauty, albedo and normal by the names that renderers give them.
#pragma once

#include <optional>
#include <vector>

#include "image/layers.h"

namespace midframe::tool {

enum class Role { kBeauty, kAlbedo, kNormal };

// The best beauty first, then those of the same name in other view layers or views. May be empty.
std::vector<Layer> find_beauties(const Image& image);

// The guide that belongs to `beauty`: never one from another view layer or view.
std::optional<Layer> find_guide(const Image& image, Role role, const Layer& beauty);

// The passes in the view layer and view of `beauty` that have this name, in which * stands for any letters.
// Guides are never among them.
std::vector<Layer> find_passes(const Image& image, const Layer& beauty, const std::string& pattern);

// What a file that was given for `role` means: a layer named so, else its plain or only one. Fails without
// one.
Layer find_layer(const Image& image, Role role);

}  // namespace midframe::tool

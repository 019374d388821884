// Chooses the beauties of a file, and the guides and passes that go with each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/passes.h"

namespace midframe::tool {

enum class Role {
  kBeauty,
  kAlbedo,
  kNormal,
  kAnyPicture  // a beauty if there is one, else even a data pass
};

// Layers of colour that are no beauty, guide or other known pass, and so may be renders too.
std::vector<Layer> find_unknown_colors(const Image& image);

// Whether this is what Blender's compositor made of the view layers beside it.
bool is_composite(const Image& image, const Layer& beauty);

// The guide that belongs to `beauty`: never one from another view layer or view.
std::optional<Layer> find_guide(const Image& image, Role role, const Layer& beauty);

// The passes in the view layer and view of `beauty` that have this name, in which * stands for any letters.
// Guides are never among them, and data passes only by their whole name.
std::vector<Layer> find_passes(const Image& image, const Layer& beauty, const std::string& pattern);

// What a file that was given for `role` means: the layers named so, one for each view and view layer, else
// its plain or only one. The best comes first. Fails without one.
std::vector<Layer> find_layers(const Image& image, Role role);
inline Layer find_layer(const Image& image, Role role) { return find_layers(image, role).front(); }

// Those of `layers` that are in this place, or else in its view; or else all.
std::vector<Layer> nearest_to(const Place& place, const Image& image, const std::vector<Layer>& layers);

}  // namespace midframe::tool

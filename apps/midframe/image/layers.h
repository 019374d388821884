// Groups a file's channels into layers that can be denoised: colours, vectors and grey values.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "image/image.h"

namespace midframe::tool {

struct Layer {
  // What its channels' names share, or else its part's name. Empty for the plain R, G, B of a plain file.
  std::string name;
  bool has_prefix = false;  // false when the name is its part's
  size_t part = 0;
  std::vector<size_t> components = {};  // one or three indices into the part's channels
  std::optional<size_t> alpha = {};

  bool operator==(const Layer&) const = default;
};

std::vector<Layer> list_layers(const Image& image);

// That of its first component. Only in EXR may the others differ.
inline SampleType sample_type_of(const Image& image, const Layer& layer) {
  return image.parts[layer.part].channels[layer.components.front()].type;
}

// The name to show, which named_layer accepts: "RGB", "XYZ" or "Y" for a layer that has none. It includes
// the part's name where several parts have such a layer.
std::string display_name(const Image& image, const Layer& layer);

// The layer, or the single channel, that a user means, in any letter case. The leading pieces of a dotted
// name may be left out. Fails, listing the layers, when none or several match.
Layer named_layer(const Image& image, const std::string& name);

// All that match equally well. Fails without one.
std::vector<Layer> named_layers(const Image& image, const std::string& name);

// For messages: "its layers are ...".
std::string describe_layers(const Image& image);

}  // namespace midframe::tool

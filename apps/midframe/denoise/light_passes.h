// Which layers may be terms of a beauty, and which colour passes multiply them.
#pragma once

#include "denoise/frame.h"

namespace midframe::tool {

// Cycles divides its direct and indirect passes by a colour pass, so that they hold no texture.
bool is_divided_by_color(const Image& image, const Layer& pass);
std::optional<Layer> find_color_pass(const Image& image, const Layer& pass);

// The albedo for such a pass: 1 wherever it can have light.
Guide untextured_albedo(const Image& image, const Layer& pass);

// The layers of colour beside `beauty`, apart from guides and colour passes.
std::vector<Layer> find_possible_terms(const Image& image, const Layer& beauty);

}  // namespace midframe::tool

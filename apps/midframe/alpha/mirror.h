// Continues a cut-out into its holes with its own pixels, noise and all. Beside a smooth fill, a denoiser
// would take the cut-out's noise for texture and keep it.
#pragma once

#include <vector>

#include "alpha/straight_color.h"

namespace midframe::tool {

// For each pixel, the index of the one that it is to show. That is its own, except in a hole.
std::vector<size_t> mirror_sources(const Holes& holes, Size size);

}  // namespace midframe::tool

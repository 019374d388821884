// Filtering colour apart from its alpha. A network smooths the edge of premultiplied colour, so dividing its
// result by the alpha would put all of the alpha's noise into the colour. All of these take four channels.
#pragma once

#include <vector>

#include "image/pixels.h"

namespace midframe::tool {

// The pixels that have no colour: transparent and black. Those of a glow or a sky are only transparent.
std::vector<bool> find_holes(const Pixels& pixels);

// Makes the colour straight, and continues it into the holes, which a filter would otherwise spread.
void straighten_and_fill(Pixels& pixels, const std::vector<bool>& holes, bool is_premultiplied);

// Undoes that after a filter, with the alpha as it is now.
void restore_alpha_form(Pixels& pixels, const std::vector<bool>& holes, bool is_premultiplied);

}  // namespace midframe::tool

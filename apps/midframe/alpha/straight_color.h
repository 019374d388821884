// Filtering colour apart from its alpha. A network smooths the edge of premultiplied colour, so dividing its
// result by the alpha would put all of the alpha's noise into the colour. All of these take four channels.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "image/pixels.h"

namespace midframe::tool {

// The transparent pixels that hold no picture, unlike those of a glow or a sky.
struct Holes {
  std::vector<bool> mask = {};
  std::array<float, 3> color = {};  // black, or the matte that a straight file has in all of them
};

// Whether this output file has alpha and integer samples, and so straight colour.
bool stores_straight_color(const std::string& file, SampleType input, int bit_depth);

Holes find_holes(const Pixels& pixels, bool is_premultiplied);

// Whether premultiplied pixels hold light that their alpha does not account for, as fire or a sky does.
// Filtered straight and multiplied again, it would be lost, or become a bright fringe.
bool has_glow(const Pixels& pixels, const Holes& holes);

// Makes the colour straight, and continues it into the holes, which a filter would otherwise spread.
void straighten_and_fill(Pixels& pixels, const Holes& holes, bool is_premultiplied);

// The same for a guide of three channels, whose edge the network would otherwise print on the colour.
void straighten_guide(Pixels& guide, const Pixels& color, const Holes& holes);

// Holes of `color`, once filled, keep that fill where their source is a lamp, which would tint thin things.
// Spikes of noise stay sources: beside holes that have none, the network would take them for texture.
void drop_lamp_sources(std::vector<size_t>& sources, const Pixels& color, const Holes& holes);

// Copies each pixel's colour from its source, if that is finite. Takes three channels too.
void copy_from_sources(Pixels& pixels, const std::vector<size_t>& sources);

// Undoes straighten_and_fill after a filter, with the alpha as it is now.
void restore_alpha_form(Pixels& pixels, const Holes& holes, bool is_premultiplied);

}  // namespace midframe::tool

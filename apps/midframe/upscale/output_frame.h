#pragma once

#include <string>

#include "upscale/input_frame.h"

namespace midframe::tool {

struct OutputSettings {
  std::string file = {};
  int bit_depth = 0;  // 0 follows the input
  std::string compression = {};
  IntegerCoding coding = IntegerCoding::kSrgb;
};

struct OutputLayer {
  Pixels pixels;  // linear, and of any size
  LayerOutline outline;
};

// Writes the file whole or not at all, with the input's look. Alpha is left out where the format has none.
// One layer becomes plain RGB. Several, which must go from EXR to EXR, keep their names, parts and views.
void write_output_frame(std::vector<OutputLayer> layers, const OutputSettings& settings);

}  // namespace midframe::tool

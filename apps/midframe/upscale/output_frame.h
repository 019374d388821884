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

// Writes linear pixels of any size, whole or not at all. `original` is the outline of the input, whose look
// the file gets.
// Alpha is left out where the format has none.
void write_output_frame(Pixels pixels, const Image& original, SampleType input_type,
                        const OutputSettings& settings);

}  // namespace midframe::tool

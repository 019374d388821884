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

// Writes linear pixels of any size, whole or not at all. An EXR file inherits from the input's.
// Alpha is left out where the format has none.
void write_output_frame(Pixels pixels, const Part& original, SampleType input_type,
                        const OutputSettings& settings);

}  // namespace midframe::tool

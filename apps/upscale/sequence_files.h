// The files of a sequence that is to be upscaled.
#pragma once

#include "upscale/input_frame.h"

namespace midframe::tool {

// With the number in place of each file's pattern.
InputSettings settings_of_frame(InputSettings patterns, int number);

// Each frame builds on those before it, so this fails before any work for an input that is missing, and for
// an output that is one of the inputs or of the `others` that are read.
void check_sequence_files(const InputSettings& patterns, const std::string& output_pattern,
                          const FrameRange& frames, const std::vector<std::string>& others);

}  // namespace midframe::tool

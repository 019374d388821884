// One frame's colour, depth and motion, brought from a renderer's conventions to the upscaler's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/motion_passes.h"
#include "image/pixels.h"
#include "upscale/jitter_table.h"

namespace midframe::tool {

struct InputSettings : MotionSettings {
  Source colour = {};
};

// The layers that were used, to tell the user.
struct FrameOrigins {
  std::string colour;
  std::string depth;
  std::string motion;

  bool operator==(const FrameOrigins&) const = default;
};

struct InputFrame {
  Pixels colour = {};                    // linear; with a fourth channel, multiplied by that alpha
  std::vector<float> depth = {};         // as in the file, until make_device_depth
  std::vector<float> motion = {};        // pairs, in pixels
  Image original = {};                   // the outline of the colour's layer
  SampleType type = SampleType::kFloat;  // of the colour in the file
  FrameOrigins origins = {};
  std::vector<std::string> warnings = {};
};

// Failures name the file at fault.
InputFrame read_input_frame(const InputSettings& settings);

// Turns distances into forward device depth. A pixel's ray depends on the jitter.
void make_device_depth(InputFrame& frame, const InputSettings& settings, Pair jitter);

}  // namespace midframe::tool

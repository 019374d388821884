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

// What the output needs to know of the colour's layer.
struct LayerOutline {
  Image image = {};  // as outline_of gives it
  size_t part = 0;   // in the input
  std::string alpha_name = {};

  [[nodiscard]] SampleType type() const { return image.parts.front().channels.front().type; }
};

// The beauty of one view and view layer.
struct InputLayer {
  Pixels colour = {};              // linear; with a fourth channel, multiplied by that alpha
  std::vector<float> depth = {};   // as in the file, until make_device_depth
  std::vector<float> motion = {};  // pairs, in pixels
  LayerOutline outline = {};
  FrameOrigins origins = {};
};

struct InputFrame {
  std::vector<InputLayer> layers = {};  // never empty
  std::vector<std::string> warnings = {};
};

// Unless the settings name a layer, this takes each beauty that has a depth and a motion of its own, or with
// `takes_one` the first. Failures name the file at fault.
InputFrame read_input_frame(const InputSettings& settings, bool takes_one);

// Turns distances into forward device depth. A pixel's ray depends on the jitter.
void make_device_depth(InputLayer& layer, const InputSettings& settings, Pair jitter);

}  // namespace midframe::tool

// One frame's colour, depth and motion, brought from a renderer's conventions to the upscaler's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "denoise/frame.h"
#include "upscale/jitter_table.h"

namespace midframe::tool {

// The first two are in scene units: along the view axis, and along the pixel's ray. The rest are device
// depth.
enum class DepthKind { kPlanar, kRadial, kForward, kReversed, kForwardInfinite, kReversedInfinite };
inline bool is_distance(DepthKind kind) { return kind == DepthKind::kPlanar || kind == DepthKind::kRadial; }
inline bool is_reversed(DepthKind kind) {
  return kind == DepthKind::kReversed || kind == DepthKind::kReversedInfinite;
}
inline bool is_infinite(DepthKind kind) {
  return kind == DepthKind::kForwardInfinite || kind == DepthKind::kReversedInfinite;
}

enum class MotionUnits { kPixels, kUv, kNdc };

struct Camera {
  double near_plane = 0;
  double far_plane = 0;
  double vertical_fov = 0;  // in radians
};

struct InputSettings {
  Source colour = {};
  Source depth = {};
  Source motion = {};
  Camera camera = {};
  std::optional<DepthKind> depth_kind = {};  // planar by default
  // What makes the stored motion the current position minus the previous one, with y down. The default is
  // known only for Blender's Vector pass.
  std::optional<Pair> motion_scale = {};
  MotionUnits motion_units = MotionUnits::kPixels;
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

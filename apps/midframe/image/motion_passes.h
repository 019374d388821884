// Reads a frame's depth and motion, and brings the motion from a renderer's conventions to the library's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "image/passes.h"

namespace midframe::tool {

// An empty file means the input; an empty layer is found by its name.
struct Source {
  std::string file = {};
  std::string layer = {};

  [[nodiscard]] bool is_given() const { return !file.empty() || !layer.empty(); }
};

struct Pair {
  double x = 0;
  double y = 0;

  bool operator==(const Pair&) const = default;
};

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

struct MotionSettings {
  Source depth = {};
  Source motion = {};
  Camera camera = {};
  std::optional<DepthKind> depth_kind = {};
  // What makes the stored motion the current position minus the previous one, with y down. The default is
  // known only for Blender's Vector pass.
  std::optional<Pair> motion_scale = {};
  MotionUnits motion_units = MotionUnits::kPixels;

  [[nodiscard]] DepthKind depth_kind_in_use() const { return depth_kind.value_or(DepthKind::kPlanar); }
};

struct MotionPasses {
  std::vector<float> depth = {};        // as in the file
  std::vector<float> motion = {};       // pairs, in pixels
  std::vector<float> next_motion = {};  // likewise; only Blender's Vector pass has it
  std::string depth_origin = {};
  std::string motion_origin = {};
  Place depth_place = {};
  Place motion_place = {};
  std::vector<std::string> warnings = {};
};

// For `beauty` of `image`, which was read from `file`. Failures name the file at fault.
MotionPasses read_motion_passes(const Image& image, const std::string& file, const Layer& beauty,
                                const MotionSettings& settings, bool may_borrow = false);

// Whether that would find both passes in the image itself, with `may_borrow`.
bool has_motion_passes(const Image& image, const Layer& beauty);

// As mf_depth_flag bits, for device depth.
uint32_t depth_flags_of(DepthKind kind);

}  // namespace midframe::tool

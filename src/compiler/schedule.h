// Turns a plan's tiles into kernel launches. Nothing here allocates after construction.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "compiler/plan.h"

namespace mf {

// The part of a value that its allocation holds. Whatever lies outside `window` reads as zero, which is both
// the convolution's padding and what keeps stale memory out. For blocked tensors, channel block b of pixel
// (x, y) is at  first_pixel + b * plane_pitch + (y - window.y0) * row_pitch + (x - window.x0)  blocks
// from the start. Without a border, first_pixel is 0.
struct View {
  Rect window;
  int row_pitch = 0;
  int64_t plane_pitch = 0;
  int first_pixel = 0;
};

// One step over one rectangle of its output. A kernel writes `region` and nothing else. With a coarse
// source, all four edges of the region are even.
struct Launch {
  int step = 0;
  Rect region;
  View output;
  std::array<View, kMaxStepInputs> inputs;
};

struct Tile {
  int segment = 0;
  Rect rect;
};

// Every tile of every segment, in the order in which they run.
std::vector<Tile> list_tiles(const Plan& plan);

// Of a whole job, or of any `tiles` tiles, at any size that the plan serves.
size_t most_launches(const Plan& plan, size_t tiles);

class Scheduler {
 public:
  explicit Scheduler(const Plan& plan);

  // For a plan without tensors, and images no larger than its own. Kernels take sizes as parameters, and a
  // smaller image needs no more of any allocation, so only the extents of values and the tiles change.
  void resize(Extent image);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  // All of a job, in order.
  [[nodiscard]] std::span<const Tile> tiles() const { return tiles_; }
  // The pixels that a segment's tiles cover.
  [[nodiscard]] Extent extent_of(int segment) const { return extents_[plan_.segments[segment].end() - 1]; }

  // In order; valid until the next call. The tile may be any rectangle no larger than its segment's.
  std::span<const Launch> launches(const Tile& tile);

 private:
  void add_subtile(const FusionGroup& group, const Rect& subtile);

  const Plan& plan_;
  Extent image_;                 // Empty until it is resized.
  std::vector<Extent> extents_;  // For each step, as output_extent.
  std::vector<Extent> value_extents_;
  std::vector<Tile> tiles_;
  std::vector<Rect> tile_windows_;
  std::vector<Rect> windows_;
  std::vector<Launch> launches_;
};

}  // namespace mf

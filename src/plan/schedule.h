// Turns a plan's tiles into kernel launches. Nothing here allocates after construction.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"

namespace mf {

// The part of a value that its place holds. Whatever lies outside `window` reads as zero, which is both
// the convolution's padding and what keeps stale memory out. For features, channel block b of pixel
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
  int stage = 0;
  Rect rect;
};

// Every tile of every stage, in the order in which they run.
std::vector<Tile> list_tiles(const Plan& plan);

class Scheduler {
 public:
  explicit Scheduler(const Plan& plan);

  // In order; valid until the next call. The tile may be any rectangle no larger than its stage's.
  std::span<const Launch> launches(const Tile& tile);

 private:
  void add_block(const Chain& chain, const Rect& block);

  const Plan& plan_;
  std::vector<Rect> tile_windows_;
  std::vector<Rect> windows_;
  std::vector<Launch> launches_;
};

}  // namespace mf

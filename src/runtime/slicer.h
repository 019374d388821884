// Cuts one job into slices that each fit a time. Nothing here allocates after construction.
#pragma once

#include <span>
#include <vector>

#include "runtime/recorder.h"

namespace mf {

// How fast a GPU has lately run one object's recordings.
class SpeedEstimate {
 public:
  // Until some work has been timed, it is taken to run at `assumed_cost_per_second`.
  explicit SpeedEstimate(double assumed_cost_per_second)
      : assumed_cost_per_second_(assumed_cost_per_second) {}

  void note(const Load& load, double seconds);
  [[nodiscard]] bool is_measured() const { return cost_ != 0; }
  [[nodiscard]] double seconds(const Load& load) const;

 private:
  double assumed_cost_per_second_;
  // The ratio of these two is a moving average weighted by cost, so that a job's small last slice counts for
  // little.
  double cost_ = 0;
  double cost_seconds_ = 0;
};

// A slice has at most this many tiles. Only a job far shorter than its budget has more than a few.
constexpr size_t kMostSliceTiles = 16;

class Slicer {
 public:
  // Where a job has got to: the segment, and the rectangles of it that remain, the next one last.
  struct Position {
    int segment = 0;
    // Each cut leaves two rectangles. Only a budget that falls many times within one row nests them deeper.
    std::array<Rect, 32> remaining{};
    size_t remaining_count = 0;
    int64_t done_pixels = 0;
  };

  struct Slice {
    std::span<const Tile> tiles;  // Valid until the next call.
    Load load;
    Position end;
  };

  explicit Slicer(Scheduler& scheduler);

  [[nodiscard]] Position start() const;
  [[nodiscard]] bool is_done(const Position& position) const {
    return position.segment == std::ssize(plan_.segments);
  }
  [[nodiscard]] double fraction(const Position& position) const;

  // At least one tile.
  Slice next(const Position& position, double budget_seconds, const SpeedEstimate& speed);

 private:
  [[nodiscard]] const PlanValue& result_of(int segment) const;
  Load load(const Tile& tile);
  Rect choose_tile(const Position& position, const SpeedEstimate& speed, double budget, double left);
  void advance(Position& position, const Rect& tile) const;

  const Plan& plan_;
  Scheduler& scheduler_;
  std::vector<Tile> tiles_;
};

}  // namespace mf

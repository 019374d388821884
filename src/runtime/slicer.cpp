#include "runtime/slicer.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "compiler/cost.h"

namespace mf {
namespace {

// A launch and the barrier before it, however little it does. An H100 takes about this long.
constexpr double kLaunchSeconds = 4e-6;

// With margins of about 100 pixels, a smaller tile is hardly any quicker.
constexpr int kSmallestSide = 64;
// Slices differ from their estimates by a few percent either way.
constexpr double kAim = 0.95;
// A tile that would only fill up a slice is mostly margin below this share of the budget.
constexpr double kSmallestFiller = 0.25;

// The longest side up to `most` that fits, or else the smallest.
template <class Fits>
int longest_side(int most, const Fits& fits) {
  if (most <= kSmallestSide || fits(most)) return most;
  int low = kSmallestSide / kTileMultiple;
  for (int high = ceil_div(most, kTileMultiple); high - low > 1;) {
    const int middle = (low + high) / 2;
    (fits(middle * kTileMultiple) ? low : high) = middle;
  }
  return low * kTileMultiple;
}

}  // namespace

Load load_of(const Scheduler& scheduler, const Tile& tile, std::span<const Launch> launches) {
  const Plan& plan = scheduler.plan();
  Load load{.launches = static_cast<int>(launches.size())};
  for (const Launch& launch : launches) load.cost += estimated_cost(plan, launch);
  // The estimate has a launch read all of its input wherever the output is dense.
  if (plan.values[plan.steps[plan.segments[tile.segment].end() - 1].output].kind == ValueKind::kDense)
    load.cost *=
        static_cast<double>(tile.rect.area()) / static_cast<double>(scheduler.extent_of(tile.segment).area());
  return load;
}

void SpeedEstimate::note(const Load& load, double seconds) {
  if (seconds <= 0 || load.cost <= 0) return;
  // Follows a change of the GPU's clock within a few frames, while one odd frame moves it only partly.
  constexpr double kMemory = 0.6;
  // For a GPU whose launches are quicker than assumed.
  constexpr double kLeastShare = 0.25;
  cost_ = kMemory * cost_ + load.cost;
  cost_seconds_ =
      kMemory * cost_seconds_ + std::max(seconds - load.launches * kLaunchSeconds, kLeastShare * seconds);
}

double SpeedEstimate::seconds(const Load& load) const {
  if (!is_measured()) return load.cost / assumed_cost_per_second_;
  return load.launches * kLaunchSeconds + load.cost * cost_seconds_ / cost_;
}

Slicer::Slicer(Scheduler& scheduler) : plan_(scheduler.plan()), scheduler_(scheduler) {
  tiles_.reserve(kMostSliceTiles);
}

const PlanValue& Slicer::result_of(int segment) const {
  return plan_.values[plan_.steps[plan_.segments[segment].end() - 1].output];
}

Slicer::Position Slicer::start() const {
  return {.remaining = {scheduler_.extent_of(0).rect()}, .remaining_count = 1};
}

double Slicer::fraction(const Position& position) const {
  int64_t pixels = 0;
  for (int segment = 0; segment < std::ssize(plan_.segments); ++segment) {
    if (result_of(segment).kind == ValueKind::kImage) pixels += scheduler_.extent_of(segment).area();
  }
  return static_cast<double>(position.done_pixels) / static_cast<double>(pixels);
}

Load Slicer::load(const Tile& tile) { return load_of(scheduler_, tile, scheduler_.launches(tile)); }

// The height is that of a square for the whole budget, since the rest of the row inherits it, and rows are
// made equal. The width takes what is left of this slice.
Rect Slicer::choose_tile(const Position& position, const SpeedEstimate& speed, double budget, double left) {
  const Rect& whole = position.remaining[position.remaining_count - 1];
  const Extent limit = plan_.segments[position.segment].tile;
  const Extent most{std::min(whole.width(), limit.width), std::min(whole.height(), limit.height)};
  const auto corner = [&](int width, int height) {
    return Rect{whole.x0, whole.y0, whole.x0 + std::min(width, most.width),
                whole.y0 + std::min(height, most.height)};
  };
  const auto takes = [&](int width, int height) {
    return speed.seconds(load({position.segment, corner(width, height)}));
  };

  const int square =
      longest_side(std::max(most.width, most.height), [&](int side) { return takes(side, side) <= budget; });
  const int rows = std::max(static_cast<int>(std::lround(1.0 * whole.height() / square)),
                            ceil_div(whole.height(), most.height));
  int height = round_up(ceil_div(whole.height(), rows), kTileMultiple);
  if (takes(kSmallestSide, height) > budget) height = square;
  if (position.remaining_count == position.remaining.size()) height = most.height;
  return corner(longest_side(most.width, [&](int width) { return takes(width, height) <= left; }), height);
}

void Slicer::advance(Position& position, const Rect& tile) const {
  const Rect whole = position.remaining[--position.remaining_count];
  for (const Rect& rest :
       {Rect{whole.x0, tile.y1, whole.x1, whole.y1}, Rect{tile.x1, whole.y0, whole.x1, tile.y1}}) {
    if (!rest.empty()) position.remaining.at(position.remaining_count++) = rest;
  }
  if (result_of(position.segment).kind == ValueKind::kImage) position.done_pixels += tile.area();
  if (position.remaining_count != 0 || ++position.segment == std::ssize(plan_.segments)) return;
  position.remaining[position.remaining_count++] = scheduler_.extent_of(position.segment).rect();
}

Slicer::Slice Slicer::next(const Position& position, double budget_seconds, const SpeedEstimate& speed) {
  const double budget = kAim * budget_seconds;
  Slice slice{.end = position};
  tiles_.clear();
  while (!is_done(slice.end) && tiles_.size() < kMostSliceTiles) {
    const double left = budget - speed.seconds(slice.load);
    const Tile tile{slice.end.segment, choose_tile(slice.end, speed, budget, left)};
    const Load added = load(tile);
    const bool ends_row = tile.rect.x1 == slice.end.remaining[slice.end.remaining_count - 1].x1;
    if (!tiles_.empty() && (speed.seconds(added) > left || (!ends_row && left < kSmallestFiller * budget)))
      break;
    tiles_.push_back(tile);
    slice.load += added;
    advance(slice.end, tile.rect);
  }
  slice.tiles = tiles_;
  return slice;
}

}  // namespace mf

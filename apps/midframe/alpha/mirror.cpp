#include "alpha/mirror.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace midframe::tool {
namespace {

// Where the mirror image is a hole too, a random walk from the edge finds a pixel of about the edge's colour.
// It stays on covered pixels, so it never crosses to another object. Farther holes walk farther, because the
// network takes many close copies of one spike of noise for a feature.
constexpr int kNearestWalkSteps = 4;
constexpr int kMostWalkSteps = 32;

struct Spot {
  int x = -1;  // negative for none
  int y = -1;
};

size_t index_of(Spot spot, Size size) { return static_cast<size_t>(spot.y) * size.width + spot.x; }

bool is_inside(Spot spot, Size size) {
  return spot.x >= 0 && spot.y >= 0 && spot.x < size.width && spot.y < size.height;
}

bool is_covered(Spot spot, const Holes& holes, Size size) {
  return is_inside(spot, size) && !holes.mask[index_of(spot, size)];
}

int64_t squared_distance(Spot a, Spot b) {
  const int64_t x = a.x - b.x;
  const int64_t y = a.y - b.y;
  return x * x + y * y;
}

// Goes straight on, and turns where the object ends. The seed is the hole's place alone, so that a change
// elsewhere in the next frame does not flicker here.
Spot walk_from(Spot spot, Spot hole, const Holes& holes, Size size) {
  constexpr Spot kSteps[] = {{-1, -1}, {0, -1}, {1, -1}, {-1, 0}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}};
  uint64_t bits = index_of(hole, size) + 1;
  const auto draw = [&](int count) {
    for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15;
    return static_cast<int>((bits >> 32) * count >> 32);
  };
  const auto distance = static_cast<int>(std::sqrt(squared_distance(spot, hole)));
  Spot heading = kSteps[draw(8)];
  for (int left = draw(std::min(kNearestWalkSteps + 2 * distance, kMostWalkSteps) + 1); left > 0; --left) {
    const auto next = [&] { return Spot{spot.x + heading.x, spot.y + heading.y}; };
    for (int turn = 0; turn < 8 && !is_covered(next(), holes, size); ++turn) heading = kSteps[draw(8)];
    if (is_covered(next(), holes, size)) spot = next();
  }
  return spot;
}

// Danielsson's distance transform: a sweep down and a sweep up hand the nearest covered pixel on.
std::vector<Spot> nearest_covered(const Holes& holes, Size size) {
  std::vector<Spot> nearest(holes.mask.size());
  const auto take_from = [&](Spot own, Spot neighbour) {
    if (!is_inside(neighbour, size)) return;
    const Spot offered = nearest[index_of(neighbour, size)];
    Spot& best = nearest[index_of(own, size)];
    if (offered.x < 0) return;
    if (best.x < 0 || squared_distance(own, offered) < squared_distance(own, best)) best = offered;
  };
  const auto sweep_row = [&](int y, int previous_y) {
    for (int x = 0; x < size.width; ++x) {
      if (!holes.mask[index_of({x, y}, size)]) nearest[index_of({x, y}, size)] = {x, y};
      take_from({x, y}, {x, previous_y});
      take_from({x, y}, {x - 1, y});
    }
    for (int x = size.width - 1; x >= 0; --x) take_from({x, y}, {x + 1, y});
  };
  for (int y = 0; y < size.height; ++y) sweep_row(y, y - 1);
  for (int y = size.height - 1; y >= 0; --y) sweep_row(y, y + 1);
  return nearest;
}

}  // namespace

std::vector<size_t> mirror_sources(const Holes& holes, Size size) {
  std::vector<size_t> sources(holes.mask.size());
  std::iota(sources.begin(), sources.end(), size_t{0});
  const std::vector<Spot> nearest = nearest_covered(holes, size);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const size_t own = index_of({x, y}, size);
      const Spot edge = nearest[own];
      if (!holes.mask[own] || edge.x < 0) continue;
      const Spot mirrored{2 * edge.x - x, 2 * edge.y - y};
      sources[own] =
          index_of(is_covered(mirrored, holes, size) ? mirrored : walk_from(edge, {x, y}, holes, size), size);
    }
  }
  return sources;
}

}  // namespace midframe::tool

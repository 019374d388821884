// Which pixels of an image are broken, and what is read in their place. kernels/repair.slang
// has the same rule.
//
// A pixel is broken if it holds a NaN or an infinity, or if it is absurd: over kAbsurdRatio, and over that
// many times every other pixel of its 5x5 neighbourhood. A pixel filter spreads an overflow, so up to
// kClusterPeers others may be as large if it or one of them is above kAbsurdCluster.
#pragma once

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <optional>

namespace mf::repair {

// The sun is up to this far above the sky. A firefly of this ratio spoils about ten pixels across.
constexpr double kAbsurdRatio = 1e6;
// Four times the sun, which is about 2e9 in candelas per square metre. A dimmer cluster may be a real light.
constexpr double kAbsurdCluster = 8e9;
constexpr int kClusterPeers = 8;

using Pixel = std::array<double, 3>;

// Infinite for a NaN too.
inline double magnitude_of(const Pixel& pixel) {
  if (std::isnan(pixel[0]) || std::isnan(pixel[1]) || std::isnan(pixel[2])) return HUGE_VAL;
  return std::max({std::abs(pixel[0]), std::abs(pixel[1]), std::abs(pixel[2])});
}

// `read(x, y)` gives a Pixel, and is asked only for those inside the image.
template <class Read>
bool is_absurd(double magnitude, int x, int y, int width, int height, const Read& read) {
  int peers = 0;
  double peak = magnitude;
  bool stands_out = false;
  for (int row = std::max(y - 2, 0); row < std::min(y + 3, height); ++row) {
    for (int column = std::max(x - 2, 0); column < std::min(x + 3, width); ++column) {
      const double other = magnitude_of(read(column, row));
      if ((column == x && row == y) || std::isinf(other)) continue;
      if (other <= magnitude / kAbsurdRatio) {
        stands_out = true;
      } else {
        if (++peers > kClusterPeers) return false;
        peak = std::max(peak, other);
      }
    }
  }
  return stands_out && (peers == 0 || peak > kAbsurdCluster);
}

// Nothing for a sound pixel. Otherwise the mean of those of its eight neighbours that are at most
// kAbsurdRatio; failing that, of the finite ones that it dwarfs; failing that, 0.
template <class Read>
std::optional<Pixel> replacement(int x, int y, int width, int height, const Read& read) {
  const double magnitude = magnitude_of(read(x, y));
  if (magnitude <= kAbsurdRatio) return std::nullopt;
  if (std::isfinite(magnitude) && !is_absurd(magnitude, x, y, width, height, read)) return std::nullopt;
  for (const double limit : {kAbsurdRatio, std::min(magnitude / kAbsurdRatio, double{FLT_MAX})}) {
    Pixel sum{};
    int count = 0;
    for (int row = std::max(y - 1, 0); row < std::min(y + 2, height); ++row) {
      for (int column = std::max(x - 1, 0); column < std::min(x + 2, width); ++column) {
        const Pixel other = read(column, row);
        if (magnitude_of(other) > limit) continue;
        for (int c = 0; c < 3; ++c) sum[c] += other[c];
        ++count;
      }
    }
    if (count > 0) return Pixel{sum[0] / count, sum[1] / count, sum[2] / count};
  }
  return Pixel{};
}

}  // namespace mf::repair

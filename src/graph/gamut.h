// How colours outside the primaries pass through a network that takes and gives no negative values.
// gpu/kernels/gamut.slang has the same.
//
// The whole image is desaturated on the way in, just enough to make them positive, and resaturated on the way
// out. Both maps are linear, so they do not bias the mean of the noise. With no negative value in the image,
// neither is applied.
#pragma once

#include <array>
#include <cmath>

namespace mf::gamut {

// A component that is more negative than this many times the sum of the other two is no colour, but the
// ringing of a pixel filter. It reads as 0.
constexpr double kMostExcess = 2;
// This share of a cell's luminance counts against its negative pixels, so that a stray one changes little.
constexpr double kBackground = 1.0 / 32;
// Room for the pixels that are further out than their cell's mean.
constexpr double kMargin = 1.5;
// Bounds the sum of the amounts' pairwise products, which keeps the determinant at 1/4 or more.
constexpr double kMostProducts = 0.75;

using Rgb = std::array<double, 3>;

// Channel c becomes  (itself + amounts[c] * the sum of the other two) / (1 + 2 amounts[c]),  so grey stays.
struct Desaturation {
  Rgb amounts{};

  [[nodiscard]] bool is_needed() const { return amounts != Rgb{}; }

  [[nodiscard]] Rgb apply(const Rgb& colour) const {
    Rgb result{};
    for (int c = 0; c < 3; ++c)
      result[c] =
          (colour[c] + amounts[c] * (colour[(c + 1) % 3] + colour[(c + 2) % 3])) / (1 + 2 * amounts[c]);
    return result;
  }

  [[nodiscard]] Rgb undo(Rgb colour) const {
    for (int c = 0; c < 3; ++c) colour[c] *= 1 + 2 * amounts[c];
    const double scale = 1 / (1 - products() + 2 * amounts[0] * amounts[1] * amounts[2]);
    Rgb result{};
    for (int c = 0; c < 3; ++c) {
      const int p = (c + 1) % 3;
      const int q = (c + 2) % 3;
      result[c] = scale * ((1 - amounts[p] * amounts[q]) * colour[c] +
                           amounts[c] * ((amounts[q] - 1) * colour[p] + (amounts[p] - 1) * colour[q]));
    }
    return result;
  }

  // The same, weakened as far as `undo` needs.
  [[nodiscard]] Desaturation invertible() const {
    const double factor = products() > kMostProducts ? std::sqrt(kMostProducts / products()) : 1;
    return {{factor * amounts[0], factor * amounts[1], factor * amounts[2]}};
  }

 private:
  [[nodiscard]] double products() const {
    return amounts[0] * amounts[1] + amounts[1] * amounts[2] + amounts[2] * amounts[0];
  }
};

// Sums, over one exposure cell, the negative components and what could lift them.
class Excess {
 public:
  void add(const Rgb& colour) {
    for (int c = 0; c < 3; ++c) {
      const double others = colour[(c + 1) % 3] + colour[(c + 2) % 3];
      if (!(colour[c] < 0 && -colour[c] <= kMostExcess * others)) continue;
      negative_[c] -= colour[c];
      others_[c] += others;
    }
  }

  [[nodiscard]] double amount(int channel, double summed_luminance) const {
    if (negative_[channel] == 0) return 0;
    return kMargin * negative_[channel] / (others_[channel] + kBackground * summed_luminance);
  }

 private:
  Rgb negative_{};
  Rgb others_{};
};

}  // namespace mf::gamut

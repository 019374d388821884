// How colours outside the primaries pass through a network that takes and gives no negative values.
// kernels/gamut.slang has the same.
//
// The whole image is desaturated on the way in, just enough to make them positive, and resaturated on the way
// out. Both maps are linear, so they do not bias the mean of the noise. With no negative value in the image,
// neither is applied.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace mf::gamut {

// A component that is more negative than this many times the sum of the other two is no colour, but noise or
// the ringing of a pixel filter. Pure spectral light reaches 0.8 in Rec. 709, and the green of ACES 0.93.
constexpr double kMostExcess = 1.25;
// This share of a cell's luminance counts against its negative pixels, so that dim ones change little.
constexpr double kBackground = 1.0 / 32;
// Ringing also leaves pixels that look like wide colours. Desaturating for those costs up to 0.9 dB, so
// certain ringing counts against them with this weight, which falls to 0 as they fill half of the cell.
constexpr double kRinging = 32;
// Negative pixels count in full from this share of a cell, so that a stray one changes little.
constexpr double kLeastCover = 1.0 / 16;
// Bright ones do from this share, which is 2x2 pixels. Ringing is darker than its cell, and a lamp is not.
constexpr double kLeastBrightCover = 1.0 / 64;
// Room for the pixels that are further out than their cell's mean.
constexpr double kMargin = 1.5;
// Bounds the sum of the amounts' pairwise products, which keeps the determinant at 1/4 or more.
constexpr double kMostProducts = 0.75;

using Rgb = std::array<double, 3>;

// Channel c becomes  (itself + amounts[c] * the sum of the other two) / (1 + 2 amounts[c]),  so grey stays.
struct Desaturation {
  Rgb amounts{};

  [[nodiscard]] bool is_needed() const { return amounts != Rgb{}; }

  [[nodiscard]] Rgb apply(const Rgb& color) const {
    Rgb result{};
    for (int c = 0; c < 3; ++c)
      result[c] = (color[c] + amounts[c] * (color[(c + 1) % 3] + color[(c + 2) % 3])) / (1 + 2 * amounts[c]);
    return result;
  }

  [[nodiscard]] Rgb undo(Rgb color) const {
    for (int c = 0; c < 3; ++c) color[c] *= 1 + 2 * amounts[c];
    const double scale = 1 / (1 - products() + 2 * amounts[0] * amounts[1] * amounts[2]);
    Rgb result{};
    for (int c = 0; c < 3; ++c) {
      const int p = (c + 1) % 3;
      const int q = (c + 2) % 3;
      result[c] = scale * ((1 - amounts[p] * amounts[q]) * color[c] +
                           amounts[c] * ((amounts[q] - 1) * color[p] + (amounts[p] - 1) * color[q]));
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
  void add(const Rgb& color) {
    for (int c = 0; c < 3; ++c) {
      if (!(color[c] < 0)) continue;
      const double others = color[(c + 1) % 3] + color[(c + 2) % 3];
      if (-color[c] <= kMostExcess * others) {
        negative_[c] -= color[c];
        others_[c] += others;
        ++count_[c];
      } else {
        ringing_ -= color[c];
      }
    }
  }

  // The desaturation that the cell asks for. `area` is in pixels.
  [[nodiscard]] double amount(int channel, double summed_luminance, int area) const {
    if (count_[channel] == 0) return 0;
    const double cover = count_[channel] / area;
    const double doubt = kBackground * summed_luminance + kRinging * std::max(1 - 2 * cover, 0.0) * ringing_;
    // It is 1 where the pixels' other two components add up to those of a grey of the cell's luminance.
    const double brightness = std::clamp(others_[channel] / (cover * summed_luminance) - 1, 0.0, 1.0);
    const double spot = std::min(cover / kLeastBrightCover, 1.0);
    const double weight = std::max(std::min(cover / kLeastCover, 1.0), brightness * spot * spot);
    return kMargin * weight * negative_[channel] / (others_[channel] + doubt);
  }

 private:
  Rgb negative_{};
  Rgb others_{};
  Rgb count_{};
  double ringing_ = 0;
};

}  // namespace mf::gamut

#include "alpha/straight_colour.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace midframe::tool {
namespace {

// A pixel with less weight takes the rest of its colour from around it, so that rounding is not magnified.
constexpr float kLeastWeight = 1.0F / 512;
// Against the typical colour: what lossy compression leaves of black, and what the library may repair.
constexpr float kBlackShare = 1.0F / 256;
constexpr float kAbsurdShare = 1e6;

// Not finite if a component is not.
float brightness_of(const float* rgb) { return std::abs(rgb[0]) + std::abs(rgb[1]) + std::abs(rgb[2]); }

// A geometric mean, which a few broken pixels hardly move.
float typical_brightness(const Pixels& pixels) {
  double sum = 0;
  double count = 0;
  for (size_t i = 0; i < pixels.values.size(); i += 4) {
    const float brightness = brightness_of(&pixels.values[i]);
    if (!(pixels.values[i + 3] > 0) || !std::isnormal(brightness)) continue;
    sum += std::log2(brightness);
    ++count;
  }
  return count > 0 ? static_cast<float>(std::exp2(sum / count)) : 0;
}

size_t start_of(const Pixels& pixels, int x, int y) {
  return 4 * (static_cast<size_t>(y) * pixels.width + x);
}

Pixels summed_2x2(const Pixels& fine) {
  Pixels coarse{(fine.width + 1) / 2, (fine.height + 1) / 2, 4};
  coarse.values.resize(start_of(coarse, 0, coarse.height));
  for (int y = 0; y < fine.height; ++y) {
    for (int x = 0; x < fine.width; ++x) {
      for (size_t c = 0; c < 4; ++c)
        coarse.values[start_of(coarse, x / 2, y / 2) + c] += fine.values[start_of(fine, x, y) + c];
    }
  }
  return coarse;
}

// Bilinear, for a pixel of twice the resolution.
std::array<float, 3> colour_under(const Pixels& coarse, int x, int y) {
  const int other_x = std::clamp(x / 2 + (x % 2 == 0 ? -1 : 1), 0, coarse.width - 1);
  const int other_y = std::clamp(y / 2 + (y % 2 == 0 ? -1 : 1), 0, coarse.height - 1);
  std::array<float, 3> colour{};
  for (size_t c = 0; c < 3; ++c) {
    const auto along = [&](int row) {
      return 0.75F * coarse.values[start_of(coarse, x / 2, row) + c] +
             0.25F * coarse.values[start_of(coarse, other_x, row) + c];
    };
    colour[c] = 0.75F * along(y / 2) + 0.25F * along(other_y);
  }
  return colour;
}

// Push-pull interpolation: turns weighted colours, with their weights as the fourth channel, into colours.
void push_pull(Pixels& level) {
  const bool is_top = level.width == 1 && level.height == 1;
  Pixels coarse = summed_2x2(level);
  if (!is_top) push_pull(coarse);
  for (int y = 0; y < level.height; ++y) {
    for (int x = 0; x < level.width; ++x) {
      float* pixel = &level.values[start_of(level, x, y)];
      const float lack = is_top && pixel[3] > 0 ? 0 : std::max(kLeastWeight - pixel[3], 0.0F);
      const std::array<float, 3> around = lack > 0 ? colour_under(coarse, x, y) : std::array<float, 3>{};
      for (size_t c = 0; c < 3; ++c) pixel[c] = (pixel[c] + lack * around[c]) / (pixel[3] + lack);
    }
  }
}

bool is_partial(float alpha) { return alpha > 0 && alpha < 1; }

}  // namespace

std::vector<bool> find_holes(const Pixels& pixels) {
  const float black = kBlackShare * typical_brightness(pixels);
  std::vector<bool> holes(pixels.values.size() / 4);
  for (size_t i = 0; i < holes.size(); ++i)
    holes[i] = pixels.values[4 * i + 3] <= 0 && brightness_of(&pixels.values[4 * i]) <= black;
  return holes;
}

void straighten_and_fill(Pixels& pixels, const std::vector<bool>& holes, bool is_premultiplied) {
  const float absurd = kAbsurdShare * typical_brightness(pixels);
  // Such a pixel stays as it is, for the library to repair and to count.
  const auto is_suspect = [&](size_t i) { return !(brightness_of(&pixels.values[4 * i]) <= absurd); };
  Pixels weighted = pixels;
  for (size_t i = 0; i < holes.size(); ++i) {
    float* pixel = &weighted.values[4 * i];
    if (!is_premultiplied || !is_partial(pixel[3])) pixel[3] = 1;
    if (holes[i] || is_suspect(i)) std::fill_n(pixel, 4, 0.0F);
  }
  push_pull(weighted);
  for (size_t i = 0; i < holes.size(); ++i) {
    if (!is_suspect(i)) std::copy_n(&weighted.values[4 * i], 3, &pixels.values[4 * i]);
  }
}

void restore_alpha_form(Pixels& pixels, const std::vector<bool>& holes, bool is_premultiplied) {
  for (size_t i = 0; i < holes.size(); ++i) {
    float* pixel = &pixels.values[4 * i];
    if (holes[i] && pixel[3] <= 0) std::fill_n(pixel, 3, 0.0F);
    if (!is_premultiplied || !is_partial(pixel[3])) continue;
    for (size_t c = 0; c < 3; ++c) pixel[c] *= pixel[3];
  }
}

}  // namespace midframe::tool

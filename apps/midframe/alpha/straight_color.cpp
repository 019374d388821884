#include "alpha/straight_color.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "image/formats.h"

namespace midframe::tool {
namespace {

// A pixel with less weight takes the rest of its colour from around it, so that rounding is not magnified.
constexpr float kLeastWeight = 1.0F / 512;
// Against the typical colour: what lossy compression leaves of black, and what the library may repair.
constexpr float kBlackShare = 1.0F / 256;
constexpr float kAbsurdShare = 1e6;
// A fringe is this many times as bright as the brighter of the two pixels that it lies between.
constexpr float kFringeRatio = 2;
// A lamp is at least this many times as bright as the fill.
constexpr float kLampRatio = 8;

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
std::array<float, 3> color_under(const Pixels& coarse, int x, int y) {
  const int other_x = std::clamp(x / 2 + (x % 2 == 0 ? -1 : 1), 0, coarse.width - 1);
  const int other_y = std::clamp(y / 2 + (y % 2 == 0 ? -1 : 1), 0, coarse.height - 1);
  std::array<float, 3> color{};
  for (size_t c = 0; c < 3; ++c) {
    const auto along = [&](int row) {
      return 0.75F * coarse.values[start_of(coarse, x / 2, row) + c] +
             0.25F * coarse.values[start_of(coarse, other_x, row) + c];
    };
    color[c] = 0.75F * along(y / 2) + 0.25F * along(other_y);
  }
  return color;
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
      const std::array<float, 3> around = lack > 0 ? color_under(coarse, x, y) : std::array<float, 3>{};
      for (size_t c = 0; c < 3; ++c) pixel[c] = (pixel[c] + lack * around[c]) / (pixel[3] + lack);
    }
  }
}

bool is_partial(float alpha) { return alpha > 0 && alpha < 1; }

// The colour that every transparent pixel has, if there is one.
std::optional<std::array<float, 3>> matte_of(const Pixels& pixels) {
  std::optional<std::array<float, 3>> matte;
  for (size_t i = 0; i < pixels.values.size(); i += 4) {
    if (pixels.values[i + 3] > 0) continue;
    const std::array color{pixels.values[i], pixels.values[i + 1], pixels.values[i + 2]};
    if (color != matte.value_or(color)) return std::nullopt;
    matte = color;
  }
  return matte;
}

// Halfway between two premultiplied pixels, with the straight colour and the alpha each mixed on its own.
bool makes_fringe(const float* a, const float* b, float black) {
  const bool are_covered = a[3] > 0 && b[3] > 0;
  if (a[3] == b[3] || !are_covered) return false;
  const auto straight = [](const float* pixel) {
    return brightness_of(pixel) / std::max(pixel[3], kLeastWeight);
  };
  const float mixed = (straight(a) + straight(b)) * (a[3] + b[3]) / 4;
  return mixed > black + kFringeRatio * std::max(brightness_of(a), brightness_of(b));
}

// What a guide holds where the camera saw nothing, continued under the picture.
Pixels background_of(Pixels guide, const Holes& holes) {
  for (size_t i = 0; i < holes.mask.size(); ++i) {
    float* pixel = &guide.values[4 * i];
    pixel[3] = 1;
    if (!holes.mask[i] || !(brightness_of(pixel) <= kAbsurdShare)) std::fill_n(pixel, 4, 0.0F);
  }
  push_pull(guide);
  return guide;
}

// The summed difference between neighbours that show something through different alphas.
double alpha_imprint(const Pixels& pixels) {
  double sum = 0;
  for (size_t i = 4; i < pixels.values.size(); i += 4) {
    const float* a = &pixels.values[i - 4];
    const float* b = &pixels.values[i];
    const float step = std::abs(a[0] - b[0]) + std::abs(a[1] - b[1]) + std::abs(a[2] - b[2]);
    if (a[3] != b[3] && a[3] > 0 && b[3] > 0 && step <= kAbsurdShare) sum += step * std::min(a[3], b[3]);
  }
  return sum;
}

// Unlike a spike of noise, a lamp has neighbours that are about as bright: a third of them, at a corner.
bool has_bright_neighbours(const Pixels& color, const Holes& holes, size_t index) {
  const auto x = static_cast<int>(index % color.width);
  const auto y = static_cast<int>(index / color.width);
  const float least = brightness_of(&color.values[4 * index]) / 2;
  int covered = 0;
  int bright = 0;
  for (int row = std::max(y - 1, 0); row < std::min(y + 2, color.height); ++row) {
    for (int column = std::max(x - 1, 0); column < std::min(x + 2, color.width); ++column) {
      const size_t start = start_of(color, column, row);
      if (start == 4 * index || holes.mask[start / 4]) continue;
      ++covered;
      bright += brightness_of(&color.values[start]) > least ? 1 : 0;
    }
  }
  return 3 * bright >= covered;
}

}  // namespace

bool stores_straight_color(const std::string& file, SampleType input, int bit_depth) {
  const FileFormat format = require_writable_format(file);
  return holds_alpha(format) && is_normalised(output_type(format, input, bit_depth));
}

Holes find_holes(const Pixels& pixels, bool is_premultiplied) {
  const auto matte = is_premultiplied ? std::nullopt : matte_of(pixels);
  const float black = kBlackShare * typical_brightness(pixels);
  Holes holes{std::vector<bool>(pixels.values.size() / 4), matte.value_or(std::array<float, 3>{})};
  for (size_t i = 0; i < holes.mask.size(); ++i)
    holes.mask[i] = pixels.values[4 * i + 3] <= 0 && (matte || brightness_of(&pixels.values[4 * i]) <= black);
  return holes;
}

bool has_glow(const Pixels& pixels, const Holes& holes) {
  const float black = kBlackShare * typical_brightness(pixels);
  for (int y = 0; y < pixels.height; ++y) {
    for (int x = 0; x < pixels.width; ++x) {
      const size_t start = start_of(pixels, x, y);
      const float* pixel = &pixels.values[start];
      if (pixel[3] <= 0 && !holes.mask[start / 4] && std::isfinite(brightness_of(pixel))) return true;
      if (x > 0 && makes_fringe(pixel, &pixels.values[start_of(pixels, x - 1, y)], black)) return true;
      if (y > 0 && makes_fringe(pixel, &pixels.values[start_of(pixels, x, y - 1)], black)) return true;
    }
  }
  return false;
}

void straighten_and_fill(Pixels& pixels, const Holes& holes, bool is_premultiplied) {
  const float typical = typical_brightness(pixels);
  const float absurd = kAbsurdShare * typical;
  // Such a pixel stays as it is, for the library to repair and to count.
  const auto is_suspect = [&](size_t i) { return !(brightness_of(&pixels.values[4 * i]) <= absurd); };
  Pixels weighted = pixels;
  for (size_t i = 0; i < holes.mask.size(); ++i) {
    float* pixel = &weighted.values[4 * i];
    if (!is_premultiplied || !is_partial(pixel[3])) pixel[3] = 1;
    if (holes.mask[i] || is_suspect(i)) std::fill_n(pixel, 4, 0.0F);
  }
  // In the holes bright pixels count for less, or a lamp would tint every thin thing near it.
  Pixels fill = weighted;
  for (size_t i = 0; typical > 0 && i < fill.values.size(); i += 4) {
    const float weight = typical / (typical + brightness_of(&fill.values[i]));
    for (size_t c = i; c < i + 4; ++c) fill.values[c] *= weight;
  }
  push_pull(fill);
  push_pull(weighted);
  for (size_t i = 0; i < holes.mask.size(); ++i) {
    if (!is_suspect(i))
      std::copy_n(&(holes.mask[i] ? fill : weighted).values[4 * i], 3, &pixels.values[4 * i]);
  }
}

void straighten_guide(Pixels& guide, const Pixels& color, const Holes& holes) {
  Pixels plain = color;
  for (size_t i = 0; i < holes.mask.size(); ++i) std::copy_n(&guide.values[3 * i], 3, &plain.values[4 * i]);
  Pixels unmixed = background_of(plain, holes);
  for (size_t i = 0; i < plain.values.size(); i += 4) {
    const float alpha = unmixed.values[i + 3] = plain.values[i + 3];
    const float share = is_partial(alpha) ? 1 - alpha : 0;
    for (size_t c = i; c < i + 3; ++c) unmixed.values[c] = plain.values[c] - share * unmixed.values[c];
  }
  straighten_and_fill(plain, holes, false);
  straighten_and_fill(unmixed, holes, true);
  // No file says whether its guides are averaged over all samples, as most are, or only over those that hit.
  const Pixels& chosen = alpha_imprint(unmixed) < alpha_imprint(plain) ? unmixed : plain;
  for (size_t i = 0; i < holes.mask.size(); ++i) std::copy_n(&chosen.values[4 * i], 3, &guide.values[3 * i]);
}

void drop_lamp_sources(std::vector<size_t>& sources, const Pixels& color, const Holes& holes) {
  const float typical = typical_brightness(color);
  for (size_t i = 0; i < sources.size(); ++i) {
    const float brightness = brightness_of(&color.values[4 * sources[i]]);
    if (brightness <= kLampRatio * std::max(typical, brightness_of(&color.values[4 * i]))) continue;
    // Copies of a broken pixel would keep the library from repairing it.
    if (!(brightness <= kAbsurdShare) || has_bright_neighbours(color, holes, sources[i])) sources[i] = i;
  }
}

void copy_from_sources(Pixels& pixels, const std::vector<size_t>& sources) {
  for (size_t i = 0; i < sources.size(); ++i) {
    const float* source = &pixels.values[pixels.channels * sources[i]];
    if (sources[i] != i && std::isfinite(brightness_of(source)))
      std::copy_n(source, 3, &pixels.values[pixels.channels * i]);
  }
}

void restore_alpha_form(Pixels& pixels, const Holes& holes, bool is_premultiplied) {
  for (size_t i = 0; i < holes.mask.size(); ++i) {
    float* pixel = &pixels.values[4 * i];
    if (holes.mask[i] && pixel[3] <= 0) std::ranges::copy(holes.color, pixel);
    if (!is_premultiplied || !is_partial(pixel[3])) continue;
    for (size_t c = 0; c < 3; ++c) pixel[c] *= pixel[3];
  }
}

}  // namespace midframe::tool

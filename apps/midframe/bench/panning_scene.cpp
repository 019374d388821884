#include "bench/panning_scene.h"

#include <Imath/half.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/text.h"

namespace midframe::tool {
namespace {

using Colour = std::array<double, 3>;

constexpr size_t kChannels = 4;
constexpr Pair kVelocity{0.7, -0.3};
// Tiles of a few pixels, set at a slant, have edges that no single frame resolves.
constexpr double kTilePixels = 7;
constexpr double kSlant = 0.3;
constexpr int kSamplesAcross = 4;
// The truth costs 16 samples a pixel, so only some rows are measured. Odd, to meet both parities.
constexpr int kRowStep = 7;

Colour colour_at(double x, double y, int frame) {
  x -= kVelocity.x * frame;
  y -= kVelocity.y * frame;
  const auto column = static_cast<int64_t>(std::floor((x + kSlant * y) / kTilePixels));
  const auto row = static_cast<int64_t>(std::floor((y - kSlant * x) / kTilePixels));
  if ((column + row) % 2 == 0) return {0.05, 0.08, 0.1};
  return {0.3 + 0.2 * static_cast<double>(column & 3), 0.4 + 0.15 * static_cast<double>(row & 3), 0.5};
}

Colour sample_of(int x, int y, int frame, Pair jitter) {
  return colour_at(x + 0.5 + jitter.x, y + 0.5 + jitter.y, frame);
}

void add_weighted(Colour& sum, const Colour& colour, double weight) {
  for (size_t c = 0; c < sum.size(); ++c) sum[c] += weight * colour[c];
}

Colour truth_at(int x, int y, Pair pixel, int frame) {
  Colour sum{};
  for (int j = 0; j < kSamplesAcross; ++j) {
    for (int i = 0; i < kSamplesAcross; ++i) {
      const Pair point{x + (i + 0.5) / kSamplesAcross, y + (j + 0.5) / kSamplesAcross};
      add_weighted(sum, colour_at(point.x * pixel.x, point.y * pixel.y, frame),
                   1.0 / (kSamplesAcross * kSamplesAcross));
    }
  }
  return sum;
}

Colour bilinear_at(int x, int y, Pair pixel, int frame, Pair jitter) {
  const Pair point{(x + 0.5) * pixel.x - jitter.x - 0.5, (y + 0.5) * pixel.y - jitter.y - 0.5};
  const auto left = static_cast<int>(std::floor(point.x));
  const auto top = static_cast<int>(std::floor(point.y));
  Colour sum{};
  for (const int v : {top, top + 1}) {
    for (const int u : {left, left + 1}) {
      add_weighted(sum, sample_of(u, v, frame, jitter),
                   (1 - std::abs(point.x - u)) * (1 - std::abs(point.y - v)));
    }
  }
  return sum;
}

double squared_error(double value, double truth) {
  return std::pow(value / (1 + value) - truth / (1 + truth), 2);
}

uint16_t to_half(double value) { return imath_float_to_half(static_cast<float>(value)); }

}  // namespace

Halves panning_colour(Size size, int frame, Pair jitter) {
  Halves pixels;
  pixels.reserve(kChannels * size.width * size.height);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      for (const double value : sample_of(x, y, frame, jitter)) pixels.push_back(to_half(value));
      pixels.push_back(to_half(1));
    }
  }
  return pixels;
}

Halves panning_motion(Size size) {
  Halves pixels(size_t{2} * size.width * size.height, to_half(kVelocity.x));
  for (size_t i = 1; i < pixels.size(); i += 2) pixels[i] = to_half(kVelocity.y);
  return pixels;
}

UpscaleFigures judge_upscaled(const Halves& output, Size output_size, Size size, int frame, Pair jitter) {
  const Pair pixel{static_cast<double>(size.width) / output_size.width,
                   static_cast<double>(size.height) / output_size.height};
  double squares = 0;
  double bilinear_squares = 0;
  double count = 0;
  for (int y = 0; y < output_size.height; y += kRowStep) {
    for (int x = 0; x < output_size.width; ++x) {
      const Colour truth = truth_at(x, y, pixel, frame);
      const Colour bilinear = bilinear_at(x, y, pixel, frame, jitter);
      const uint16_t* result = &output[(static_cast<size_t>(y) * output_size.width + x) * kChannels];
      for (size_t c = 0; c < truth.size(); ++c, ++count) {
        squares += squared_error(imath_half_to_float(result[c]), truth[c]);
        bilinear_squares += squared_error(bilinear[c], truth[c]);
      }
    }
  }
  UpscaleFigures figures{-10 * std::log10(squares / count), -10 * std::log10(bilinear_squares / count)};
  if (figures.psnr <= figures.bilinear_psnr) figures.failure = "it is no better than bilinear";
  for (size_t i = 0; i < output.size(); ++i) {
    if (i % kChannels == kChannels - 1 || std::isfinite(imath_half_to_float(output[i]))) continue;
    figures.failure = text("row ", i / kChannels / output_size.width, " is unwritten or not finite");
    break;
  }
  return figures;
}

}  // namespace midframe::tool

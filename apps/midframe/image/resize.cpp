#include "image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace midframe::tool {
namespace {

struct Taps {
  int first;
  std::vector<float> weights;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double radius_of(Filter filter) { return filter == Filter::kLinear ? 1 : filter == Filter::kCubic ? 2 : 3; }

// The cubic is Catmull and Rom's.
double weight_at(double distance, Filter filter) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::kLinear) return 1 - x;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

// `step` is source pixels to a new one. Taps beyond the source are dropped, and the rest sum to 1.
Taps taps_around(double centre, double step, int source_size, Filter filter) {
  const bool is_on_a_pixel = step == 1 && centre - std::floor(centre) == 0.5;
  if (filter == Filter::kNearest || is_on_a_pixel)
    return {std::min(static_cast<int>(centre), source_size - 1), {1}};
  const double widening = std::max(step, 1.0);
  const double reach = radius_of(filter) * widening;
  Taps taps{std::max(static_cast<int>(std::lround(centre - reach)), 0), {}};
  const int end = std::min(static_cast<int>(std::lround(centre + reach)), source_size);
  double sum = 0;
  for (int i = taps.first; i < end; ++i) {
    sum += taps.weights.emplace_back(static_cast<float>(weight_at((i + 0.5 - centre) / widening, filter)));
  }
  for (float& weight : taps.weights) weight = static_cast<float>(weight / sum);
  return taps;
}

// Resamples the middle axis of [outer, source_size, inner].
std::vector<float> resample(const std::vector<float>& source, int source_size, size_t inner, double start,
                            double length, int size, Filter filter) {
  const double step = length / size;
  std::vector<Taps> all_taps;
  all_taps.reserve(size);
  double centre = start + step / 2;  // Summed step by step, so that a tie falls as it does in Pillow.
  for (int i = 0; i < size; ++i, centre += step)
    all_taps.push_back(taps_around(centre, step, source_size, filter));
  const size_t outer = source.size() / (source_size * inner);
  std::vector<float> result(outer * size * inner);
  float* to = result.data();
  for (size_t line = 0; line < outer; ++line) {
    for (const Taps& taps : all_taps) {
      const float* from = &source[(line * source_size + taps.first) * inner];
      for (const float weight : taps.weights) {
        for (size_t i = 0; i < inner; ++i) to[i] += weight * from[i];
        from += inner;
      }
      to += inner;
    }
  }
  return result;
}

}  // namespace

Pixels resize(const Pixels& source, const Region& region, int width, int height, Filter filter) {
  const size_t channels = source.channels;
  const std::vector<float> narrowed =
      resample(source.values, source.width, channels, region.x, region.width, width, filter);
  return {width, height, source.channels,
          resample(narrowed, source.height, width * channels, region.y, region.height, height, filter)};
}

Channel reduced_channel(const Part& whole, size_t index, const Window& level) {
  const Channel& source = whole.channels[index];
  const Pixels pixels{whole.window.width, whole.window.height, 1, load_channels(whole, {index})};
  const Region all{0, 0, 1.0 * pixels.width, 1.0 * pixels.height};
  return channel_of(source.name, source.type,
                    resize(pixels, all, level.width, level.height, Filter::kLinear).values);
}

}  // namespace midframe::tool

#include "scene.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace midframe::tool {
namespace {

constexpr int kSamples = 4;
// Three rows of spheres fill a frame. In a thumbnail they keep a size at which they are not noise themselves.
constexpr float kCellsDown = 3;
constexpr float kLeastCellPixels = 96;
constexpr Float3 kToSun = {-0.48F, 0.6F, 0.64F};
constexpr Float3 kSunlight = {3.0F, 2.7F, 2.2F};
constexpr Float3 kSkylight = {0.30F, 0.38F, 0.52F};
// One sample in 1024 finds a caustic and carries a tenth of all the indirect light: a firefly.
constexpr uint64_t kFireflyOdds = 1024;
constexpr float kFireflyShare = 0.1F;

// SplitMix64's output function (Steele, Lea and Flood, 2014).
uint64_t mix(uint64_t value) {
  value += 0x9E3779B97F4A7C15;
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

// Each hash holds five independent 12-bit numbers in (0, 1).
float uniform(uint64_t hash, int index) {
  return (static_cast<float>((hash >> (12 * index)) & 0xFFF) + 0.5F) / 4096;
}

float saturate(float value) { return std::clamp(value, 0.0F, 1.0F); }

struct Surface {
  Float3 albedo;
  Float3 normal;
  float sun_visible;  // the chance that a shadow ray gets through
  float sky_visible;
};

// Seen from above. The floor is a grid of unit cells with one sphere in each.
Surface surface_at(float u, float v) {
  const auto column = static_cast<uint64_t>(u);
  const auto row = static_cast<uint64_t>(v);
  const uint64_t cell = mix(row << 32 | column);
  const float radius = 0.2F + 0.1F * uniform(cell, 3);
  const float dx = (u - static_cast<float>(column) - 0.42F) / radius;
  const float dy = (v - static_cast<float>(row) - 0.42F) / radius;
  const float distance_squared = dx * dx + dy * dy;
  if (distance_squared < 1) {
    const float height = std::sqrt(1 - distance_squared);
    return {{0.1F + 0.8F * uniform(cell, 0), 0.1F + 0.8F * uniform(cell, 1), 0.1F + 0.8F * uniform(cell, 2)},
            {dx, -dy, height},
            0.9F,
            0.5F + 0.5F * height};
  }
  const bool light_tile = (static_cast<int>(u * 6) + static_cast<int>(v * 6)) % 2 == 0;
  const float from_shadow = std::sqrt((dx - 0.4F) * (dx - 0.4F) + (dy - 0.45F) * (dy - 0.45F));
  return {light_tile ? Float3{0.72F, 0.68F, 0.6F} : Float3{0.22F, 0.24F, 0.28F},
          {0, 0, 1},
          0.9F * saturate((from_shadow - 0.75F) * 1.4F),
          saturate(0.1F + 0.45F * distance_squared)};
}

}  // namespace

ScenePixel scene_pixel(int x, int y, int width, int height, uint64_t seed) {
  const float cell_pixels = std::max(static_cast<float>(height) / kCellsDown, kLeastCellPixels);
  const Surface surface =
      surface_at(static_cast<float>(x) / cell_pixels, static_cast<float>(y) / cell_pixels);
  float facing = 0;
  for (size_t c = 0; c < 3; ++c) facing += surface.normal[c] * kToSun[c];
  facing = std::max(facing, 0.0F);

  // Each estimate has a mean of 1 times what it estimates.
  float sun = 0;
  Float3 sky = {};
  uint64_t hash = mix(seed) ^ (static_cast<uint64_t>(y) * width + x);
  for (int sample = 0; sample < kSamples; ++sample) {
    hash = mix(hash);
    sun += static_cast<float>(uniform(hash, 3) < surface.sun_visible);
    const float reach = uniform(hash, 4);
    const float firefly = mix(hash) % kFireflyOdds == 0 ? kFireflyShare * kFireflyOdds : 0;
    const float weight = (1 - kFireflyShare) * 4 * reach * reach * reach + firefly;
    for (int c = 0; c < 3; ++c) sky[c] += weight * (0.5F + uniform(hash, c));
  }

  ScenePixel pixel{.color = {}, .albedo = surface.albedo, .normal = surface.normal, .converged = {}};
  for (size_t c = 0; c < 3; ++c) {
    const float direct = surface.albedo[c] * kSunlight[c] * facing;
    const float indirect = surface.albedo[c] * kSkylight[c] * surface.sky_visible;
    pixel.color[c] = (direct * sun + indirect * sky[c]) / kSamples;
    pixel.converged[c] = direct * surface.sun_visible + indirect;
  }
  return pixel;
}

void fill_scene_rows(int width, int height, int first_row, int row_count, float* color, float* albedo,
                     float* normal) {
  for (int y = first_row; y < first_row + row_count; ++y) {
    for (int x = 0; x < width; ++x) {
      const ScenePixel pixel = scene_pixel(x, y, width, height);
      color = std::ranges::copy(pixel.color, color).out;
      albedo = std::ranges::copy(pixel.albedo, albedo).out;
      normal = std::ranges::copy(pixel.normal, normal).out;
    }
  }
}

}  // namespace midframe::tool

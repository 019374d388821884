// A stand-in for a path-traced frame of about four samples a pixel: spheres on a tiled floor, under a sun.
// Benchmarks need data like this, because hardware runs faster on zeros and on constants.
// It depends on nothing, so that any benchmark can compile it in.
#pragma once

#include <array>
#include <cstdint>

namespace midframe::tool {

using Float3 = std::array<float, 3>;

struct ScenePixel {
  Float3 color;  // HDR, with noise
  Float3 albedo;
  Float3 normal;
  Float3 converged;  // the mean of `color` over all seeds
};

// A pixel depends on nothing but these arguments, so any part of a frame can be made again later.
ScenePixel scene_pixel(int x, int y, int width, int height, uint64_t seed = 1);

// Fills three packed RGB images of `row_count` rows, starting with row `first_row` of the frame.
void fill_scene_rows(int width, int height, int first_row, int row_count, float* color, float* albedo,
                     float* normal);

}  // namespace midframe::tool

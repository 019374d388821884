// The slow way to convolve, one sum at a time. The fast ways mix a pixel into outputs that the filter does
// not reach from it, and count on that cancelling out. It does not for a NaN, an infinity or a huge value.
#pragma once

#include <array>
#include <span>

#include "backends/cpu/kernels.h"

namespace mf::cpu {

// Rounding a sum this large moves its neighbours in a Winograd tile by whole units, so a tile that has one is
// searched for an outlier. The activations of trained networks stay far below it.
constexpr float kLargeTileSum = 0x1p24F;

float dot_product(std::span<const float> window, const float* weights);
bool has_nan(std::span<const float> values);
float largest_magnitude(std::span<const float> values);

// The largest magnitude in each pixel of a tile's patch, by row and column.
using PatchPeaks = std::array<std::array<float, kPatch>, kPatch>;

// Whether some input of a tile dwarfs all that one of its outputs reads. Inputs that are all large do no
// harm.
bool has_outlier(const PatchPeaks& peaks, int output_width, int output_height);
// The same for a tile of blocked tensors. `area` counts pixels before any pooling, here and below.
bool has_outlier(const ConvJob& job, const Rect& area);

// Writes the part of the job's region that comes from `area`. `scratch` has nine floats an input channel.
void convolve_directly(const ConvJob& job, const Rect& area, float* scratch);

}  // namespace mf::cpu

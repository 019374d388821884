// The slow way to convolve, one sum at a time. The fast ways mix a pixel into outputs that the filter does
// not reach from it, and count on that cancelling out. It does not for a NaN, an infinity or a huge value.
#pragma once

#include <span>

#include "cpu/kernels.h"

namespace mf::cpu {

// Rounding a sum this large moves its neighbours in a Winograd tile by whole units. The activations of
// trained networks stay far below it.
constexpr float kLargestTileSum = 0x1p24F;

float dot_product(std::span<const float> window, const float* weights);
bool has_nan(std::span<const float> values);

// Writes the part of the job's region that comes from `area`, which counts pixels before any pooling.
// `scratch` has nine floats for each input channel.
void convolve_directly(const ConvJob& job, const Rect& area, float* scratch);

}  // namespace mf::cpu

// The slow way to convolve, one sum at a time. The fast ways mix a pixel into outputs that the filter does
// not reach from it, and count on that cancelling out. It does not for a NaN, an infinity or a huge value.
#pragma once

#include <span>

#include "backends/cpu/kernels.h"

namespace mf::cpu {

// Rounding sums this large, as a root mean square over the channels, moves their neighbours in a Winograd
// tile by a thousandth. A tile that has them is searched for an outlier, such as the sun in an HDR picture.
constexpr float kLargeTileSum = 0x1p8F;

float dot_product(std::span<const float> window, const float* weights);
bool has_nan(std::span<const float> values);

// Whether some input of a tile dwarfs all that one of its outputs reads. Inputs that are all large do no
// harm. `area` counts pixels before any pooling, here and below.
bool has_outlier(const ConvJob& job, const Rect& area);

// Writes the part of the job's region that comes from `area`. `scratch` has nine floats an input channel.
void convolve_directly(const ConvJob& job, const Rect& area, float* scratch);

}  // namespace mf::cpu

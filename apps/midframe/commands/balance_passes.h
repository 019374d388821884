#pragma once

#include "denoise/frame.h"

namespace midframe::tool {

// Makes a frame's denoised light passes add up to its denoised beauties. Its image is still the noisy one.
void balance_passes(Frame& frame);

}  // namespace midframe::tool

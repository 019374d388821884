// What the upscaler's benchmark looks at: a patterned wall that slides past, known at every point.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "image/image.h"
#include "image/motion_passes.h"

namespace midframe::tool {

// Pixels are halves, with four channels for colour and two for motion, as an engine's are.
using Halves = std::vector<uint16_t>;

Halves panning_colour(Size size, int frame, Pair jitter);
// In pixels a frame.
Halves panning_motion(Size size);

// Against the true picture, in decibels, after the tone curve v / (1 + v).
struct UpscaleFigures {
  double psnr = 0;
  double bilinear_psnr = 0;
  std::string failure = {};  // empty when every value is finite and the output beats bilinear
};

UpscaleFigures judge_upscaled(const Halves& output, Size output_size, Size size, int frame, Pair jitter);

}  // namespace midframe::tool

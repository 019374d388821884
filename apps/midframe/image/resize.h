#pragma once

#include "image/pixels.h"

namespace midframe::tool {

enum class Filter { kNearest, kLinear, kCubic, kLanczos };

// In pixels from the top left corner.
struct Region {
  double x;
  double y;
  double width;
  double height;
};

// Resamples a region of `source`. All filters but the nearest widen as the picture shrinks, so that it does
// not alias. The results are Pillow's, with which most networks were trained.
Pixels resize(const Pixels& source, const Region& region, int width, int height, Filter filter);

// One channel of `whole`, for a smaller level of a mip map or a pyramid.
Channel reduced_channel(const Part& whole, size_t index, const Window& level);

}  // namespace midframe::tool

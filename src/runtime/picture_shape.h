#pragma once

#include <optional>

#include "base/rect.h"
#include "ir/tensor.h"

namespace mf {

// How a tensor's elements form an image.
struct PictureShape {
  Extent extent;
  int channels = 1;
  bool channels_are_last = false;
};

// Unset for a shape that is not an image's. One that could be read either way has its channels first, unless
// told.
std::optional<PictureShape> picture_shape(const Shape& shape, bool prefers_channels_last = false);

}  // namespace mf

// Where a picture's rows, columns and channels lie in a tensor.
#pragma once

#include "tensor/pictures.h"

namespace midframe::tool {

// The last three axes of a shape; with only two there is one channel. Extents may be free.
struct PictureAxes {
  Layout layout;
  int64_t channels;
  int64_t height;
  int64_t width;

  [[nodiscard]] size_t index(int64_t x, int64_t y, int64_t channel) const {
    return layout == Layout::kChannelsFirst ? (channel * height + y) * width + x
                                            : (y * width + x) * channels + channel;
  }
  [[nodiscard]] Shape shape(size_t rank) const;
};

// Without a layout, the channels are where an extent is `channel_count`, or with that at 0 is 1, 3 or 4.
// Fails for a shape that is not one picture's.
PictureAxes picture_axes(const Shape& shape, std::optional<Layout> layout, size_t channel_count = 0);

}  // namespace midframe::tool

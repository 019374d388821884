#include "tensor/picture_axes.h"

#include "support/failure.h"

namespace midframe::tool {

Shape PictureAxes::shape(size_t rank) const {
  if (rank == 2) return {height, width};
  Shape result =
      layout == Layout::kChannelsFirst ? Shape{channels, height, width} : Shape{height, width, channels};
  result.insert(result.begin(), rank - 3, 1);
  return result;
}

PictureAxes picture_axes(const Shape& shape, std::optional<Layout> layout, size_t channel_count) {
  const size_t rank = shape.size();
  if (rank < 2) fail("the shape ", describe(shape), " has too few axes for a picture");
  for (size_t axis = 0; axis + 3 < rank; ++axis) {
    if (shape[axis] != 1 && shape[axis] != kFreeExtent)
      fail("the shape ", describe(shape), " is not that of one picture");
  }
  const auto fits = [&](const PictureAxes& axes) {
    if (channel_count != 0) return axes.channels == static_cast<int64_t>(channel_count);
    return axes.channels == 1 || axes.channels == 3 || axes.channels == 4;
  };
  const PictureAxes first{Layout::kChannelsFirst, rank == 2 ? 1 : shape[rank - 3], shape[rank - 2],
                          shape[rank - 1]};
  const PictureAxes last =
      rank == 2 ? first
                : PictureAxes{Layout::kChannelsLast, shape[rank - 1], shape[rank - 3], shape[rank - 2]};
  const bool is_last = layout ? layout == Layout::kChannelsLast : fits(last) && !fits(first);
  const PictureAxes& axes = is_last ? last : first;
  if (!fits(axes) && axes.channels != kFreeExtent) {
    fail("the shape ", describe(shape), " has no place for ",
         channel_count == 0 ? "1, 3 or 4" : text(channel_count), " channels",
         layout ? " in that layout" : "");
  }
  return axes;
}

}  // namespace midframe::tool

#include "runtime/picture_shape.h"

#include <algorithm>
#include <span>

namespace mf {

std::optional<PictureShape> picture_shape(const Shape& shape, bool prefers_channels_last) {
  constexpr int64_t kMostChannels = 4;
  const auto is_side = [](int64_t extent) { return extent >= 1 && extent <= kMaxImageSide; };
  std::span<const int64_t> axes = shape;
  if (axes.size() == 4 && axes[0] == 1) axes = axes.subspan(1);
  if (!std::ranges::all_of(axes, is_side)) return std::nullopt;
  const auto at = [&](size_t axis) { return static_cast<int>(axes[axis]); };
  if (axes.size() == 2) return PictureShape{{at(1), at(0)}};
  if (axes.size() != 3) return std::nullopt;
  if (axes[2] <= kMostChannels && (prefers_channels_last || axes[0] > kMostChannels))
    return PictureShape{{at(1), at(0)}, at(2), true};
  if (axes[0] <= kMostChannels) return PictureShape{{at(2), at(1)}, at(0)};
  return std::nullopt;
}

}  // namespace mf

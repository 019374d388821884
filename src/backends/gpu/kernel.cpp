#include "backends/gpu/kernel.h"

#include "base/arithmetic.h"

namespace mf::gpu {

int Grid::tiles_down(const Rect& evaluated) const {
  return ceil_div(evaluated.height() + overhang.height, tile.height);
}

std::array<uint32_t, 3> Grid::groups(const Rect& evaluated) const {
  const auto across = static_cast<uint32_t>(
      ceil_div(ceil_div(evaluated.width() + overhang.width, tile.width) * tasks_a_tile, tasks_a_group));
  const auto down = static_cast<uint32_t>(tiles_down(evaluated) + (has_border_row ? 1 : 0));
  const auto deep = static_cast<uint32_t>(depth);
  return depth_is_first ? std::array{deep, across, down} : std::array{across, down, deep};
}

}  // namespace mf::gpu

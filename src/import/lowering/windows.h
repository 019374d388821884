// How a convolution's or a pool's window moves over the spatial axes.
#pragma once

#include <vector>

#include "import/lowering/node.h"

namespace mf::lowering {

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding.
  int64_t after = 0;

  [[nodiscard]] int64_t reach() const { return (size - 1) * dilation + 1; }
};
using Window = std::vector<WindowAxis>;

// From `strides`, `dilations` and `pads`; `kernel` has an extent for each spatial axis.
Window read_window(const NodeReader& node, const Shape& kernel);
// As above, and then as `auto_pad` says for an input of this shape.
Window read_window(const NodeReader& node, const Shape& kernel, const Shape& input);

}  // namespace mf::lowering

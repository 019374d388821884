#pragma once

#include <cstddef>

#include "compiler/schedule.h"

namespace mf::cpu {

// One pixel of one block is a cache line, and a whole number of vectors on every target.
constexpr int kBlock = 16;

// Blocked tensors in working memory.
struct BlockedView {
  float* data = nullptr;
  View view;

  [[nodiscard]] ptrdiff_t row_floats() const { return ptrdiff_t{view.row_pitch} * kBlock; }
  [[nodiscard]] ptrdiff_t plane_floats() const { return view.plane_pitch * kBlock; }
  [[nodiscard]] bool holds(int x, int y) const {
    return x >= view.window.x0 && x < view.window.x1 && y >= view.window.y0 && y < view.window.y1;
  }
  [[nodiscard]] float* at(int block, int x, int y) const {
    return data + block * plane_floats() + (y - view.window.y0) * row_floats() +
           ptrdiff_t{x - view.window.x0} * kBlock;
  }
};

}  // namespace mf::cpu

#pragma once

#include <algorithm>
#include <cstdint>

namespace mf {

// The longest side of an image.
constexpr int kMaxImageSide = 65536;

// Pixels x0 <= x < x1, y0 <= y < y1, in the coordinates of a whole value.
struct Rect {
  int x0 = 0;
  int y0 = 0;
  int x1 = 0;
  int y1 = 0;

  [[nodiscard]] int width() const { return x1 - x0; }
  [[nodiscard]] int height() const { return y1 - y0; }
  [[nodiscard]] bool empty() const { return x1 <= x0 || y1 <= y0; }
  [[nodiscard]] int64_t area() const { return empty() ? 0 : int64_t{width()} * height(); }
  bool operator==(const Rect&) const = default;
};

inline Rect intersection(const Rect& a, const Rect& b) {
  return {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
}

inline Rect bounding_box(const Rect& a, const Rect& b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {std::min(a.x0, b.x0), std::min(a.y0, b.y0), std::max(a.x1, b.x1), std::max(a.y1, b.y1)};
}

struct Extent {
  int width = 0;
  int height = 0;

  [[nodiscard]] int64_t area() const { return int64_t{width} * height; }
  [[nodiscard]] Rect rect() const { return {0, 0, width, height}; }
  [[nodiscard]] bool holds(Extent other) const { return other.width <= width && other.height <= height; }
  bool operator==(const Extent&) const = default;
};

}  // namespace mf

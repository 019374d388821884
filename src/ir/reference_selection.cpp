// The operators that choose elements by their values.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

bool sorts_below(const Array& keys, int64_t a, int64_t b) {
  if (!is_float(keys.type)) return keys.integers[a] < keys.integers[b];
  return keys.elements[a] < keys.elements[b] ||
         (std::isnan(keys.elements[b]) && !std::isnan(keys.elements[a]));
}

// The positions in one row along the last axis.
std::vector<int64_t> sorted_positions(const Array& keys, int64_t row, bool largest) {
  const int64_t first = row * keys.shape.back();
  std::vector<int64_t> order(keys.shape.back());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return sorts_below(keys, first + (largest ? b : a), first + (largest ? a : b));
  });
  return order;
}

using Corners = std::array<float, 4>;

bool overlap_exceeds(const Corners& a, const Corners& b, float limit) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  const auto area = [](const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float shared = height * width;
  return height > 0 && width > 0 && shared / (area(a) + area(b) - shared) > limit;
}

}  // namespace

void compute(const op::TopK& top, Inputs inputs, Array& result) {
  for (int64_t row = 0; row < result.shape[0]; ++row)
    std::copy_n(sorted_positions(*inputs[0], row, top.largest).begin(), top.k,
                result.integers.begin() + row * top.k);
}

void compute(const op::NonZero& non_zero, Inputs inputs, Array& result) {
  int64_t found = 0;
  for_each_position(non_zero.shape, [&](int64_t number, const Position& position) {
    if (inputs[0]->integers[number] == 0 || found == non_zero.most) return;
    for (int64_t axis = 0; axis < std::ssize(position); ++axis)
      result.integers[axis * non_zero.most + found] = position[axis];
    ++found;
  });
}

void compute(const op::Suppress& suppress, Inputs inputs, Array& result) {
  const Shape& shape = inputs[1]->shape;
  const auto limit = static_cast<float>(inputs[2]->elements[0]);
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    std::vector<Corners> kept;
    for (const int64_t index : sorted_positions(*inputs[1], row, true)) {
      const bool is_candidate = inputs[1]->elements[row * shape[2] + index] > inputs[2]->elements[1];
      if (!is_candidate || std::ssize(kept) == suppress.most) continue;
      Corners box{};
      for (int side = 0; side < 4; ++side)
        box[side] = static_cast<float>(inputs[0]->elements[(row / shape[1] * shape[2] + index) * 4 + side]);
      if (std::ranges::any_of(kept, [&](const Corners& other) { return overlap_exceeds(box, other, limit); }))
        continue;
      result.integers[row * suppress.most + std::ssize(kept)] = index + 1;
      kept.push_back(box);
    }
  }
}

void compute(const op::Invert& invert, Inputs inputs, Array& result) {
  const std::vector<int64_t>& targets = inputs[0]->integers;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] >= 0 && targets[i] < invert.extent) result.integers[targets[i]] = i + 1;
  }
}

}  // namespace mf::reference

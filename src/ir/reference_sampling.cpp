// The operators that sample between pixels.
#include <algorithm>
#include <cmath>

#include "ir/box_samples.h"
#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

using WeightedPixels = std::vector<std::pair<int, double>>;

WeightedPixels pixels_of_bin(const BoxSamples& samples, int64_t bin) {
  WeightedPixels pixels;
  samples.visit(static_cast<int>(bin), [&](int low, int high, double share) {
    pixels.emplace_back(low, 1 - share);
    pixels.emplace_back(high, share);
  });
  return pixels;
}

}  // namespace

void compute(const op::RoiAlign& align, Inputs inputs, Array& result) {
  const Array& maps = *inputs[0];
  if (maps.elements.empty()) return;
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    const int64_t image = inputs[2]->integers[position[0]];
    const auto side = [&](int index) {
      return static_cast<float>(inputs[1]->elements[4 * position[0] + index]);
    };
    const BoxSamples down(align, side(1), side(3), align.height, static_cast<int>(maps.shape[2]));
    const BoxSamples across(align, side(0), side(2), align.width, static_cast<int>(maps.shape[3]));
    if (image < 0 || image >= maps.shape[0] || down.count() == 0 || across.count() == 0) return;
    const WeightedPixels rows = pixels_of_bin(down, position[2]);
    const WeightedPixels columns = pixels_of_bin(across, position[3]);
    const double* plane = &maps.elements[number_of(maps.shape, {image, position[1], 0, 0})];
    const bool is_inside = std::ssize(rows) == 2 * down.count() && std::ssize(columns) == 2 * across.count();
    double total = align.takes_maximum && is_inside ? -kInfinity : 0;
    for (const auto& [y, y_weight] : rows) {
      for (const auto& [x, x_weight] : columns) {
        const double term = y_weight * x_weight * plane[y * maps.shape[3] + x];
        total = align.takes_maximum ? apply({Function::kMax}, total, term) : total + term;
      }
    }
    result.elements[number] = align.takes_maximum ? total : total / down.count() / across.count();
  });
}

void compute(const op::DeformedWindows& windows, Inputs inputs, Array& result) {
  const Array& maps = *inputs[0];
  const op::Conv& conv = windows.geometry;
  for_each_position(result.shape, [&](int64_t number, const Position& position) {
    const int64_t tap = position[3];
    const int64_t point = position[4] / (maps.shape[1] / conv.groups) * windows.taps() + tap;
    const auto read = [&](const Array& array, int64_t channel) {
      return array.elements[number_of(array.shape, {position[0], channel, position[1], position[2]})];
    };
    const auto place = [&](int axis, int64_t within) {
      const int64_t unmoved =
          position[1 + axis] * conv.stride[axis] - conv.pad[axis] + within * conv.dilation[axis];
      return static_cast<double>(unmoved) + read(*inputs[1], 2 * point + axis);
    };
    const double y = place(0, tap / windows.size[1]);
    const double x = place(1, tap % windows.size[1]);
    const auto height = static_cast<double>(maps.shape[2]);
    const auto width = static_cast<double>(maps.shape[3]);
    const bool is_near = y > -1 && y < height && x > -1 && x < width;
    double total = 0;
    for (const double row : {std::floor(y), std::floor(y) + 1}) {
      for (const double column : {std::floor(x), std::floor(x) + 1}) {
        if (!is_near || row < 0 || row >= height || column < 0 || column >= width) continue;
        const Position pixel{position[0], position[4], static_cast<int64_t>(row),
                             static_cast<int64_t>(column)};
        total += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
                 maps.elements[number_of(maps.shape, pixel)];
      }
    }
    result.elements[number] = inputs.size() > 2 ? total * read(*inputs[2], point) : total;
  });
}

}  // namespace mf::reference

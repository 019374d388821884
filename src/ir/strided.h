// Tensors as strides into a value's memory, and the algebra that makes views free.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/operators.h"

namespace mf {

// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

struct Strided {
  int value = -1;  // Index into Plan::values.
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] bool has_unit_stride(int axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  // How many different elements it sees, if its windows do not overlap.
  [[nodiscard]] int64_t distinct_elements() const;
  void insert_axis(int axis, int64_t extent, int64_t stride);
  void erase_axis(int axis);
  bool operator==(const Strided&) const = default;
};

AxisOrder row_major_order(size_t rank);
AxisOrder order_of(const Strided& view);
AxisOrder with_innermost(AxisOrder order, int axis);
// Without gaps.
Strided laid_out(int value, const Shape& shape, const AxisOrder& order);

Strided viewed(const Strided& view, const op::Transpose& transpose);
Strided viewed(Strided view, const op::Slice& slice);
Strided viewed(const Strided& view, const op::Expand& expand);
Strided viewed(Strided view, const op::Windows& windows);
// Empty where only a copy can do it.
std::optional<Strided> reshaped(const Strided& view, const Shape& shape);
// The order nearest to `wanted` in which a tensor of shape `from` can be reshaped.
AxisOrder order_for_reshape(const Shape& from, const Shape& to, const AxisOrder& wanted);

// Of the axes [first, end), in which the views have equal extents, drops those of extent 1 and merges
// neighbours wherever every view allows it. Returns the new end.
int merge_axes(std::span<Strided* const> views, int first, int end);

// `from` sees every element of a value once, and `to` has its shape. Gives the view of the elements of `to`
// that correspond to those of `view`, another view of that value; or nothing, if strides cannot say that.
std::optional<Strided> carried_over(const Strided& view, const Strided& from, const Strided& to);

}  // namespace mf

// The reference evaluator's tensor operators. Each is given a result of the right shape and type.
#pragma once

#include <utility>

#include "ir/reference.h"

namespace mf::reference {

using Inputs = std::span<const Array* const>;
using Position = std::vector<int64_t>;

// Calls visit(number, position) for each element, in row-major order.
template <class Visit>
void for_each_position(const Shape& shape, const Visit& visit) {
  Position position(shape.size());
  for (int64_t number = 0, count = element_count(shape); number < count; ++number) {
    visit(number, std::as_const(position));
    for (size_t axis = shape.size(); axis-- > 0; position[axis] = 0)
      if (++position[axis] < shape[axis]) break;
  }
}

// Broadcasts: the position may have more axes in front, and any coordinate where an extent is 1.
inline int64_t number_of(const Shape& shape, const Position& position) {
  int64_t number = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    number = number * shape[axis] + (shape[axis] == 1 ? 0 : position[position.size() - shape.size() + axis]);
  return number;
}

inline double real_at(const Array& array, int64_t number) {
  return is_float(array.type) ? array.elements[number] : static_cast<double>(array.integers[number]);
}
// Both convert as op::Cast does.
void set_real(Array& array, int64_t number, double value);
void set_integer(Array& array, int64_t number, int64_t value);

int64_t apply_to_integers(Function function, int64_t x, int64_t y = 0, int64_t z = 0);

void compute(const op::Reshape& reshape, Inputs inputs, Array& result);
void compute(const op::Transpose& transpose, Inputs inputs, Array& result);
void compute(const op::Slice& slice, Inputs inputs, Array& result);
void compute(const op::Expand& expand, Inputs inputs, Array& result);
void compute(const op::Windows& windows, Inputs inputs, Array& result);
void compute(const op::Concat& concat, Inputs inputs, Array& result);
void compute(const op::Gather& gather, Inputs inputs, Array& result);
void compute(const op::Resample& resample, Inputs inputs, Array& result);

void compute(const op::Elementwise& elementwise, Inputs inputs, Array& result);
void compute(const op::Cast& cast, Inputs inputs, Array& result);

void compute(const op::Conv& conv, Inputs inputs, Array& result);
void compute(const op::QuantizedConv& conv, Inputs inputs, Array& result);
void compute(const op::MatMul& product, Inputs inputs, Array& result);
void compute(const op::Attention& attention, Inputs inputs, Array& result);
void compute(const op::Reduce& reduce, Inputs inputs, Array& result);
void compute(const op::Normalize& normalize, Inputs inputs, Array& result);

void compute(const op::TopK& top, Inputs inputs, Array& result);
void compute(const op::NonZero& non_zero, Inputs inputs, Array& result);
void compute(const op::Suppress& suppress, Inputs inputs, Array& result);
void compute(const op::Invert& invert, Inputs inputs, Array& result);

void compute(const op::RoiAlign& align, Inputs inputs, Array& result);
void compute(const op::DeformedWindows& windows, Inputs inputs, Array& result);

void compute(const op::Recurrence& recurrence, Inputs inputs, Array& result);

}  // namespace mf::reference

#include "effects/network/lengths.h"

#include <cstring>

#include "base/error.h"

namespace mf {

void refuse_data(int64_t status, const Complaints& complaints) {
  const auto found = complaints.find(status);
  fail(Fault::kInvalidArgument,
       found != complaints.end() ? found->second : "the data does not suit the model");
}

std::vector<Shape> read_true_shapes(const std::vector<GivenTensor>& outputs, const Complaints& complaints) {
  std::vector<int64_t> counts(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].port.is_count) continue;
    read_bytes(outputs[i].memory, std::as_writable_bytes(std::span(&counts[i], 1)));
    if (counts[i] < 0) refuse_data(counts[i], complaints);
  }
  std::vector<Shape> shapes;
  for (const auto& [port, memory] : outputs) {
    Shape& shape = shapes.emplace_back(port.shape);
    for (const auto& [axis, index] : port.lengths) {
      // Only arithmetic that wraps around gives a count beyond its bound.
      if (counts[index] > shape[axis]) refuse_data(counts[index], complaints);
      shape[axis] = counts[index];
    }
  }
  return shapes;
}

void remove_padding(const GivenTensor& padded, const Shape& shape, const TensorMemory& target) {
  const int64_t elements = element_count(shape);
  if (elements == 0) return;
  const std::vector<int64_t> strides = row_major_strides(padded.port.shape);
  int64_t reach = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) reach += (shape[axis] - 1) * strides[axis];
  const bool is_dense = reach == elements;
  if (is_dense && padded.memory.buffer == target.buffer) return;
  const size_t size = size_of(padded.port.type);
  // Most of the reach may be padding, which a host need not copy. No row lies before its dense place.
  if (!is_dense && !padded.memory.buffer && !target.buffer) {
    const std::span rows = std::span(shape).first(shape.size() - 1);
    const size_t row_bytes = shape.back() * size;
    for (int64_t row = 0; row < elements / shape.back(); ++row) {
      int64_t first = 0;
      for (int64_t axis = std::ssize(rows) - 1, rest = row; axis >= 0; rest /= rows[axis--])
        first += rest % rows[axis] * strides[axis];
      std::memmove(target.host + target.offset + row * row_bytes,
                   padded.memory.host + padded.memory.offset + first * size, row_bytes);
    }
    return;
  }
  Tensor start{padded.port.type, {reach}, std::vector<std::byte>(reach * size)};
  read_bytes(padded.memory, start.bytes);
  write_bytes(target, is_dense ? std::move(start.bytes) : start.gathered(shape, strides).bytes);
}

}  // namespace mf

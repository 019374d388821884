#include "effects/network/lengths.h"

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
  const auto size = static_cast<int64_t>(size_of(padded.port.type));
  const int64_t row_bytes = (is_dense ? elements : shape.back()) * size;
  const int64_t rows = elements * size / row_bytes;

  // Most of the reach may be padding. It is downloaded only where a wait for each row would cost more.
  constexpr int64_t kBytesWorthAWait = 256 << 10;
  TensorMemory source = padded.memory;
  std::vector<std::byte> downloaded;
  if (source.buffer && !is_dense && rows * kBytesWorthAWait > reach * size) {
    downloaded.resize(reach * size);
    read_bytes(source, downloaded);
    source = {.host = downloaded.data()};
  }
  std::vector<std::byte> dense(elements * size);
  const uint64_t start = source.offset;
  for (int64_t row = 0; row < rows; ++row) {
    source.offset = start;
    for (int64_t axis = std::ssize(shape) - 2, rest = row; axis >= 0; rest /= shape[axis--])
      source.offset += rest % shape[axis] * strides[axis] * size;
    read_bytes(source, std::span(dense).subspan(row * row_bytes, row_bytes));
  }
  write_bytes(target, dense);
}

}  // namespace mf

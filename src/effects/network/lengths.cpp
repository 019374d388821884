#include "effects/network/lengths.h"

#include "base/error.h"

namespace mf {
namespace {

std::string list_bounds(const std::map<std::string, int64_t>& bounds) {
  std::string list;
  for (const auto& [name, bound] : bounds)
    list += text(list.empty() ? " " : " or ", "'", name, "', which is ", bound);
  return list;
}

}  // namespace

std::vector<Shape> read_true_shapes(const std::vector<GivenTensor>& outputs,
                                    const std::map<std::string, int64_t>& bounds) {
  std::vector<int64_t> counts(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].port.is_count)
      read_bytes(outputs[i].memory, std::as_writable_bytes(std::span(&counts[i], 1)));
  }
  std::vector<Shape> shapes;
  for (const auto& [port, memory] : outputs) {
    Shape& shape = shapes.emplace_back(port.shape);
    for (const auto& [axis, index] : port.lengths) {
      const int64_t count = counts[index];
      if (count < 0 || count > shape[axis]) {
        fail(Fault::kInvalidArgument,
             "the data gives a value more elements than its bound allows; raise the bound",
             list_bounds(bounds));
      }
      shape[axis] = count;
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
  Tensor start{padded.port.type, {reach}, std::vector<std::byte>(reach * size_of(padded.port.type))};
  read_bytes(padded.memory, start.bytes);
  write_bytes(target, is_dense ? std::move(start.bytes) : start.gathered(shape, strides).bytes);
}

}  // namespace mf

#include "graph/tensor.h"

#include <cstring>
#include <span>

#include "base/arithmetic.h"
#include "base/half.h"

namespace mf {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail(Fault::kInvalidModel, "the shape ", to_string(shape), " has a negative extent");
    count = checked_product(count, extent, Fault::kInvalidModel);
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::string result = "[";
  for (const int64_t extent : shape) result += (result.size() > 1 ? ", " : "") + std::to_string(extent);
  return result + "]";
}

Tensor Tensor::from_floats(Shape shape, const std::vector<float>& elements) {
  const auto raw = std::as_bytes(std::span(elements));
  return {ElementType::kFloat32, std::move(shape), {raw.begin(), raw.end()}};
}

std::vector<float> Tensor::to_floats() const {
  std::vector<float> elements(bytes.size() / size_of(type));
  for (size_t i = 0; i < elements.size(); ++i) {
    if (type == ElementType::kFloat32) {
      std::memcpy(&elements[i], &bytes[i * sizeof(float)], sizeof(float));
    } else {
      uint16_t half = 0;
      std::memcpy(&half, &bytes[i * sizeof(half)], sizeof(half));
      elements[i] = half_to_float(half);
    }
  }
  return elements;
}

}  // namespace mf

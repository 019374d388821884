#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mf {

enum class ElementType { kFloat32, kFloat16 };

constexpr size_t size_of(ElementType type) { return type == ElementType::kFloat32 ? 4 : 2; }

using Shape = std::vector<int64_t>;

// Fails on a negative extent or on overflow.
int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);

// Constant data, dense and row-major.
struct Tensor {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  std::vector<std::byte> bytes;

  static Tensor from_floats(Shape shape, const std::vector<float>& elements);
  [[nodiscard]] std::vector<float> to_floats() const;
};

}  // namespace mf

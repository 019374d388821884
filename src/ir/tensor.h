#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace mf {

// In the order of mf_type. A bool is a byte that holds 0 or 1.
enum class ElementType { kFloat32, kFloat16, kInt8, kUint8, kInt32, kInt64, kBool };

constexpr size_t size_of(ElementType type) {
  constexpr size_t kSizes[] = {4, 2, 1, 1, 4, 8, 1};
  return kSizes[static_cast<int>(type)];
}
constexpr bool is_float(ElementType type) {
  return type == ElementType::kFloat32 || type == ElementType::kFloat16;
}
constexpr bool is_quantized(ElementType type) {
  return type == ElementType::kInt8 || type == ElementType::kUint8;
}
// Those with values that fp32 cannot hold.
constexpr bool is_wide_integer(ElementType type) {
  return type == ElementType::kInt32 || type == ElementType::kInt64;
}
const char* to_string(ElementType type);

using Shape = std::vector<int64_t>;

constexpr size_t kMaxRank = 8;

// Fails on a negative extent or on overflow.
int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);
// In elements.
std::vector<int64_t> row_major_strides(const Shape& shape);
// By NumPy's rules. Fails where the shapes do not fit.
Shape broadcast(const Shape& first, const Shape& second);

// Fills `to` with elements of the type To, from as many of the type From. Neither need be aligned.
template <class From, class To, class Convert = std::identity>
void convert_all(std::span<const std::byte> from, std::span<std::byte> to, const Convert& convert = {}) {
  for (size_t i = 0; i < to.size() / sizeof(To); ++i) {
    From given{};
    std::memcpy(&given, &from[i * sizeof(From)], sizeof(From));
    const auto converted = static_cast<To>(convert(given));  // NOLINT(bugprone-signed-char-misuse): a number.
    std::memcpy(&to[i * sizeof(To)], &converted, sizeof(To));
  }
}

// Constant data, dense and row-major.
struct Tensor {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  std::vector<std::byte> bytes;

  // `type` is a float type for the first, and any other for the second. Integers wrap around.
  static Tensor from_floats(Shape shape, const std::vector<float>& elements,
                            ElementType type = ElementType::kFloat32);
  static Tensor from_integers(Shape shape, const std::vector<int64_t>& elements,
                              ElementType type = ElementType::kInt64);
  // Of any type.
  [[nodiscard]] std::vector<float> to_floats() const;
  // Of any but a float type.
  [[nodiscard]] std::vector<int64_t> to_integers() const;
  // Element (i, j, ...) of the result is element  offset + i * strides[0] + j * strides[1] + ...  of this.
  [[nodiscard]] Tensor gathered(Shape extents, std::span<const int64_t> strides, int64_t offset = 0) const;
};

}  // namespace mf

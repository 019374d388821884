#include "ir/tensor.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/half.h"

namespace mf {
namespace {

template <class Stored, class Element, class Convert>
std::vector<std::byte> pack(const std::vector<Element>& elements, const Convert& convert) {
  std::vector<std::byte> bytes(elements.size() * sizeof(Stored));
  convert_all<Element, Stored>(std::as_bytes(std::span(elements)), bytes, convert);
  return bytes;
}

template <class Element, class Stored, class Convert = std::identity>
std::vector<Element> unpack(const std::vector<std::byte>& bytes, const Convert& convert = {}) {
  std::vector<Element> elements(bytes.size() / sizeof(Stored));
  convert_all<Stored, Element>(bytes, std::as_writable_bytes(std::span(elements)), convert);
  return elements;
}

template <size_t Size>
std::byte* gather(const std::byte* from, std::span<const int64_t> extents, const int64_t* strides,
                  std::byte* to) {
  if (extents.empty()) return std::copy_n(from, Size, to);
  for (int64_t i = 0; i < extents[0]; ++i, from += *strides * static_cast<int64_t>(Size)) {
    to = extents.size() == 1 ? std::copy_n(from, Size, to)
                             : gather<Size>(from, extents.subspan(1), strides + 1, to);
  }
  return to;
}

}  // namespace

const char* to_string(ElementType type) {
  constexpr const char* kNames[] = {"float32", "float16", "int8", "uint8", "int32", "int64", "bool"};
  return kNames[static_cast<int>(type)];
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  // An empty tensor's other extents still become strides.
  int64_t span = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail(Fault::kInvalidModel, "the shape ", to_string(shape), " has a negative extent");
    span = checked_product(span, std::max<int64_t>(extent, 1), Fault::kInvalidModel);
    count *= extent;
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::string result = "[";
  for (const int64_t extent : shape) result += (result.size() > 1 ? ", " : "") + std::to_string(extent);
  return result + "]";
}

std::vector<int64_t> row_major_strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Shape broadcast(const Shape& first, const Shape& second) {
  Shape result = first.size() > second.size() ? first : second;
  for (size_t back = 1; back <= std::min(first.size(), second.size()); ++back) {
    const int64_t a = first[first.size() - back];
    const int64_t b = second[second.size() - back];
    if (a != b && a != 1 && b != 1) {
      fail(Fault::kInvalidModel, "the shapes ", to_string(first), " and ", to_string(second),
           " cannot be broadcast together");
    }
    result[result.size() - back] = a == 1 ? b : a;
  }
  return result;
}

Tensor Tensor::from_floats(Shape shape, const std::vector<float>& elements, ElementType type) {
  return {type, std::move(shape),
          type == ElementType::kFloat16 ? pack<uint16_t>(elements, float_to_half)
                                        : pack<float>(elements, std::identity())};
}

Tensor Tensor::from_integers(Shape shape, const std::vector<int64_t>& elements, ElementType type) {
  if (type == ElementType::kInt64) return {type, std::move(shape), pack<int64_t>(elements, std::identity())};
  if (type == ElementType::kInt32) return {type, std::move(shape), pack<int32_t>(elements, std::identity())};
  const auto to_byte = [&](int64_t x) { return type == ElementType::kBool ? x != 0 : x; };
  return {type, std::move(shape), pack<uint8_t>(elements, to_byte)};
}

std::vector<float> Tensor::to_floats() const {
  if (type == ElementType::kFloat32) return unpack<float, float>(bytes);
  if (type == ElementType::kFloat16) return unpack<float, uint16_t>(bytes, half_to_float);
  const std::vector<int64_t> integers = to_integers();
  return {integers.begin(), integers.end()};
}

std::vector<int64_t> Tensor::to_integers() const {
  switch (type) {
    case ElementType::kInt8: return unpack<int64_t, int8_t>(bytes);
    case ElementType::kUint8: return unpack<int64_t, uint8_t>(bytes);
    case ElementType::kInt32: return unpack<int64_t, int32_t>(bytes);
    case ElementType::kInt64: return unpack<int64_t, int64_t>(bytes);
    case ElementType::kBool: return unpack<int64_t, uint8_t>(bytes, [](uint8_t x) { return x != 0; });
    default: fail(Fault::kInvalidModel, "a ", to_string(type), " tensor stands where integers are needed");
  }
}

Tensor Tensor::gathered(Shape extents, std::span<const int64_t> strides, int64_t offset) const {
  Tensor result{type, std::move(extents)};
  const size_t size = size_of(type);
  result.bytes.resize(element_count(result.shape) * size);
  if (result.bytes.empty()) return result;
  const auto copy = size == 1 ? gather<1> : size == 2 ? gather<2> : size == 4 ? gather<4> : gather<8>;
  copy(bytes.data() + offset * size, result.shape, strides.data(), result.bytes.data());
  return result;
}

}  // namespace mf

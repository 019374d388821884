#include "tensor/array.h"

#include <Imath/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <midframe/midframe.hpp>
#include <utility>

#include "support/failure.h"
#include "support/names.h"

namespace midframe::tool {
namespace {

constexpr double kInt64End = 0x1p63;

template <class Element>
Element load(const Bytes& bytes, size_t index) {
  return read_native<Element>(&bytes[index * sizeof(Element)]);
}

template <class Element>
void store(Bytes& bytes, size_t index, Element element) {
  std::memcpy(&bytes[index * sizeof(Element)], &element, sizeof(Element));
}

template <class Number>
[[noreturn]] void refuse(Number value, mf_type type) {
  fail(name_of(type, kTypes), " cannot hold the value ", value);
}

template <class Element>
void store_in_range(Array& array, size_t index, int64_t value) {
  if (!std::in_range<Element>(value)) refuse(value, array.type);
  store(array.bytes, index, static_cast<Element>(value));
}

}  // namespace

size_t Array::size() const { return bytes.size() / midframe::size_of(type); }

double Array::at(size_t index) const {
  switch (type) {
    case MF_TYPE_FLOAT32: return load<float>(bytes, index);
    case MF_TYPE_FLOAT16: return imath_half_to_float(load<uint16_t>(bytes, index));
    case MF_TYPE_INT8: return load<int8_t>(bytes, index);
    case MF_TYPE_INT32: return load<int32_t>(bytes, index);
    case MF_TYPE_INT64: return static_cast<double>(load<int64_t>(bytes, index));
    default: return load<uint8_t>(bytes, index);
  }
}

void Array::set(size_t index, double value) {
  if (!is_float(type)) {
    if (value != std::trunc(value) || value < -kInt64End || value >= kInt64End) refuse(value, type);
    set_integer(index, static_cast<int64_t>(value));
    return;
  }
  if (type == MF_TYPE_FLOAT32) {
    store(bytes, index, static_cast<float>(value));
  } else {
    store(bytes, index, imath_float_to_half(static_cast<float>(value)));
  }
  if (std::isfinite(value) && !std::isfinite(at(index))) refuse(value, type);
}

void Array::set_integer(size_t index, int64_t value) {
  if (type == MF_TYPE_BOOL && value != 0 && value != 1) refuse(value, type);
  switch (type) {
    case MF_TYPE_FLOAT32:
    case MF_TYPE_FLOAT16: set(index, static_cast<double>(value)); break;
    case MF_TYPE_INT8: store_in_range<int8_t>(*this, index, value); break;
    case MF_TYPE_INT32: store_in_range<int32_t>(*this, index, value); break;
    case MF_TYPE_INT64: store(bytes, index, value); break;
    default: store_in_range<uint8_t>(*this, index, value);
  }
}

size_t checked_bytes(const Shape& shape, size_t element_bytes) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  uint64_t bytes = element_bytes;
  for (const int64_t extent : shape) {
    if (static_cast<uint64_t>(extent) > kMaxArrayBytes / bytes) {
      fail("the shape ", describe(shape), " needs more than ", megabytes(kMaxArrayBytes));
    }
    bytes *= extent;
  }
  return bytes;
}

Array zeros(mf_type type, const Shape& shape) {
  return {type, shape, Bytes(checked_bytes(shape, midframe::size_of(type)))};
}

Shape shape_of(const mf_tensor_info& info) { return {info.extents, info.extents + std::max(info.rank, 0)}; }

std::string describe(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(extent == kFreeExtent ? "?" : text(extent));
  return text('[', join(extents, ", "), ']');
}

std::string describe_shape(const mf_tensor_info& info) {
  if (info.rank < 0) return "any shape";
  std::vector<std::string> extents;
  for (int axis = 0; axis < info.rank; ++axis) {
    const std::string name = *info.extent_names[axis] == '\0' ? "?" : info.extent_names[axis];
    extents.push_back(info.extents[axis] == kFreeExtent
                          ? name
                          : text(is_bounded(info, axis) ? "up to " : "", info.extents[axis]));
  }
  return text('[', join(extents, ", "), ']');
}

}  // namespace midframe::tool

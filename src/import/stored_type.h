// The element types that files hold, and how each becomes one of the graph's.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "ir/tensor.h"

namespace mf {

// Numbered as in ONNX. A file may give any other number.
enum class StoredType : int64_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kBfloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
};

std::string to_string(StoredType type);
// 0 for a type that cannot be read.
int bits_of(StoredType type);
// What weights of that type are held as.
std::optional<ElementType> held_type(StoredType type);
// As above, but only where that is the very same type.
std::optional<ElementType> exact_type(StoredType type);

// Fails on a shape beyond the limits.
uint64_t stored_bytes(StoredType type, const Shape& shape);
// From little-endian elements, of which there must be exactly enough. The type can be read.
Tensor decode_tensor(StoredType type, Shape shape, std::span<const std::byte> bytes);

}  // namespace mf

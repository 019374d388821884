// A tensor in host memory, dense and row-major.
#pragma once

#include <midframe/midframe.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace midframe::tool {

using Shape = std::vector<int64_t>;

constexpr int64_t kFreeExtent = -1;
// Far more than a device can bind, so that only a slip or a damaged file is refused.
constexpr uint64_t kMaxArrayBytes = uint64_t{64} << 30;

struct Array {
  mf_type type = MF_TYPE_FLOAT32;
  Shape shape = {};
  Bytes bytes = {};

  [[nodiscard]] size_t size() const;
  [[nodiscard]] double at(size_t index) const;
  // A float is rounded to the type's precision. Fails for a value that the type cannot stand for: one beyond
  // its range, or a fraction where it holds integers.
  void set(size_t index, double value);
  void set_integer(size_t index, int64_t value);
};

// Both fail beyond kMaxArrayBytes.
size_t checked_bytes(const Shape& shape, size_t element_bytes);
Array zeros(mf_type type, const Shape& shape);

inline bool is_float(mf_type type) { return type == MF_TYPE_FLOAT32 || type == MF_TYPE_FLOAT16; }
// Empty where the rank is not known.
Shape shape_of(const mf_tensor_info& info);
// Whether the extent of a runner's output is only a bound on a length that depends on the data.
inline bool is_bounded(const mf_tensor_info& info, int axis) {
  return info.extents[axis] != kFreeExtent && *info.extent_names[axis] != '\0';
}

// "[1, 3, 224, 224]"; a free extent appears as its name, or as "?", and a bound as "up to 100".
std::string describe(const Shape& shape);
std::string describe_shape(const mf_tensor_info& info);

}  // namespace midframe::tool

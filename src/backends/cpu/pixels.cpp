#include "backends/cpu/pixels.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/half.h"

namespace mf::cpu {

float read_element(const std::byte* address, ElementType type) {
  if (type == ElementType::kFloat16) {
    uint16_t half = 0;
    std::memcpy(&half, address, sizeof(half));
    return half_to_float(half);
  }
  float value = 0;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

Pixels Pixels::channel(int index) const {
  Pixels grey = *this;
  grey.origin += index * size_of(type);
  grey.channels = 1;
  return grey;
}

RepairMap::RepairMap(Extent extent) : extent_(extent), bits_(bytes_for(extent)) {
  std::memset(bits_.data(), 0, bits_.size());
}

size_t RepairMap::bytes_for(Extent extent) { return ceil_div(extent.area(), 32) * sizeof(uint32_t); }

void RepairMap::clear() {
  if (count_.exchange(0) != 0) std::memset(bits_.data(), 0, bits_.size());
}

void RepairMap::mark(int x, int y) {
  if (x >= extent_.width || y >= extent_.height) return;
  const int64_t index = int64_t{y} * extent_.width + x;
  const uint32_t bit = uint32_t{1} << (index % 32);
  const std::atomic_ref word(reinterpret_cast<uint32_t*>(bits_.data())[index / 32]);
  if ((word.fetch_or(bit, std::memory_order_relaxed) & bit) == 0) ++count_;
}

}  // namespace mf::cpu

#include "backends/cpu/pixels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/half.h"
#include "ir/repair.h"

namespace mf::cpu {
namespace {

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

}  // namespace

Pixels Pixels::channel(int index) const {
  Pixels grey = *this;
  grey.origin += index * size_of(type);
  grey.channels = 1;
  return grey;
}

std::optional<std::array<float, 3>> replacement(const Pixels& image, int x, int y) {
  const size_t size = size_of(image.type);
  const auto read = [&](int column, int row) {
    repair::Pixel pixel{};
    for (int c = 0; c < 3; ++c)
      pixel[c] = read_element(image.at(column, row) + std::min(c, image.channels - 1) * size, image.type);
    return pixel;
  };
  const auto mean = repair::replacement(x, y, image.extent.width, image.extent.height, read);
  if (!mean) return std::nullopt;
  const auto& [r, g, b] = *mean;
  return std::array{static_cast<float>(r), static_cast<float>(g), static_cast<float>(b)};
}

std::optional<float> flat_alpha(const Pixels& alpha, int x, int y) {
  const float own = read_element(alpha.at(x, y), alpha.type);
  if (own != 0 && own != 1) return std::nullopt;
  const Rect around = intersection({x - 1, y - 1, x + 2, y + 2}, alpha.extent.rect());
  for (int row = around.y0; row < around.y1; ++row) {
    for (int column = around.x0; column < around.x1; ++column)
      if (read_element(alpha.at(column, row), alpha.type) != own) return std::nullopt;
  }
  return own;
}

void copy_grey(const Pixels& source, const Pixels& destination, int x, int y, int count) {
  for (int column = x; column < x + count; ++column) {
    const std::byte* from = source.at(column, y);
    std::byte* to = destination.at(column, y);
    if (destination.type == ElementType::kFloat32) {
      const float value = read_element(from, source.type);
      std::memcpy(to, &value, sizeof(value));
    } else if (source.type == ElementType::kFloat16) {
      std::memcpy(to, from, sizeof(uint16_t));
    } else {
      const float value = read_element(from, source.type);
      const uint16_t half =
          float_to_half(std::isfinite(value) ? std::clamp(value, -kHalfMax, kHalfMax) : value);
      std::memcpy(to, &half, sizeof(half));
    }
  }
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

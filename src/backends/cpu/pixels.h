// Single pixels of images in host memory, and the map of those that were repaired.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/memory.h"
#include "base/rect.h"
#include "ir/tensor.h"

namespace mf::cpu {

// An Image with its address resolved. Nothing about it is aligned.
struct Pixels {
  std::byte* origin = nullptr;
  Extent extent;
  int channels = 0;
  ElementType type = ElementType::kFloat32;
  int64_t pixel_stride = 0;
  int64_t row_stride = 0;

  [[nodiscard]] std::byte* at(int x, int y) const { return origin + y * row_stride + x * pixel_stride; }
  // One channel as a grey image.
  [[nodiscard]] Pixels channel(int index) const;
};

float read_element(const std::byte* address, ElementType type);

// One bit a pixel, so that a position counts once however many images and sub-tiles repair it.
class RepairMap {
 public:
  explicit RepairMap(Extent extent);

  static size_t bytes_for(Extent extent);
  void clear();
  // Safe from several threads.
  void mark(int x, int y);
  [[nodiscard]] uint64_t count() const { return count_; }

 private:
  Extent extent_;
  Memory bits_;
  std::atomic<uint64_t> count_ = 0;
};

}  // namespace mf::cpu

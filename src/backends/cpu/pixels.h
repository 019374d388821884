// Single pixels of images in host memory, and the repair of broken ones.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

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

// What a broken pixel reads as, in three channels; nothing for a sound one. See ir/repair.h.
std::optional<std::array<float, 3>> replacement(const Pixels& image, int x, int y);

// The value of a grey image at (x, y), where it is 0 or 1 over the 3x3 pixels around.
std::optional<float> flat_alpha(const Pixels& alpha, int x, int y);

// Copies `count` pixels of a row between two grey images, bit for bit where their types are the same.
void copy_grey(const Pixels& source, const Pixels& destination, int x, int y, int count);

// One bit a pixel, so that a position counts once however many images and blocks repair it.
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

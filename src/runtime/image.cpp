#include "runtime/image.h"

#include <cstring>
#include <type_traits>

namespace mf {
namespace {

// A memcpy of a known size is a move or two, and one of any other is a call: three times slower on a pixel.
template <class Work>
void with_known_size(int64_t bytes, const Work& work) {
  switch (bytes) {
    case 2: return work(std::integral_constant<size_t, 2>());
    case 4: return work(std::integral_constant<size_t, 4>());
    case 6: return work(std::integral_constant<size_t, 6>());
    case 8: return work(std::integral_constant<size_t, 8>());
    case 12: return work(std::integral_constant<size_t, 12>());
    case 16: return work(std::integral_constant<size_t, 16>());
    default: return work(static_cast<size_t>(bytes));
  }
}

// Calls copy(pixels, dense offset, bytes) over `total` dense bytes, for the first `bytes` of each pixel.
template <class Copy>
void for_each_run(const Image& image, int first_row, int64_t total, int64_t bytes, const Copy& copy) {
  const int64_t dense_row = image.pixel_bytes() * image.extent.width;
  for (int64_t start = 0; start < total; start += dense_row) {
    std::byte* row = image.host + image.offset + (first_row + start / dense_row) * image.row_stride;
    if (image.pixel_stride == bytes && bytes == image.pixel_bytes()) {
      copy(row, start, dense_row);
      continue;
    }
    // By value, since the compiler must assume that a copy of bytes changes whatever a reference reaches.
    with_known_size(bytes, [=, stride = image.pixel_stride, step = image.pixel_bytes()](auto size) {
      const Copy own = copy;
      std::byte* pixel = row;
      for (int64_t at = start, end = start + dense_row; at < end; at += step, pixel += stride)
        own(pixel, at, size);
    });
  }
}

}  // namespace

void gather_rows(const Image& image, int first_row, std::span<std::byte> rows) {
  for_each_run(
      image, first_row, std::ssize(rows), image.pixel_bytes(),
      [rows](const std::byte* pixels, int64_t at, size_t bytes) { std::memcpy(&rows[at], pixels, bytes); });
}

void scatter_rows(const Image& image, int first_row, std::span<const std::byte> rows, int channels) {
  for_each_run(
      image, first_row, std::ssize(rows), channels * static_cast<int64_t>(size_of(image.type)),
      [rows](std::byte* pixels, int64_t at, size_t bytes) { std::memcpy(pixels, &rows[at], bytes); });
}

bool has_largest_half(std::span<const std::byte> halves) {
  uint16_t has_any = 0;  // Without an early exit, the loop is vectorised.
  for (size_t i = 0; i < halves.size() / sizeof(uint16_t); ++i) {
    uint16_t half = 0;
    std::memcpy(&half, halves.data() + i * sizeof(half), sizeof(half));
    has_any |= (half & 0x7FFF) == 0x7BFF ? 1 : 0;
  }
  return has_any != 0;
}

}  // namespace mf

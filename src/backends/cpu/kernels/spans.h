// Moves part of an image's row to and from dense floats, three a pixel.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/kernels/simd.h"
#include "backends/cpu/pixels.h"
#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// Long enough to hide the cost of a call, and short enough that three spans and their blocked tensors stay in
// L1.
constexpr int kSpanPixels = 128;

// Has room to fill up the last vector.
struct Span {
  HWY_ALIGN float values[3 * kSpanPixels + kLanes];
};

template <class Element>
HWY_INLINE void gather_elements(const Pixels& image, int x, int y, int count, Element* HWY_RESTRICT to) {
  constexpr int64_t kSize = sizeof(Element);
  const std::byte* from = image.at(x, y);
  const int64_t stride = image.pixel_stride;
  if (image.channels >= 3 && stride == 3 * kSize) {
    std::memcpy(to, from, count * stride);
  } else {
    const int64_t second = std::min(1, image.channels - 1) * kSize;
    const int64_t third = std::min(2, image.channels - 1) * kSize;
    for (int i = 0; i < count; ++i) {
      std::memcpy(to + 3 * i, from + i * stride, kSize);
      std::memcpy(to + 3 * i + 1, from + i * stride + second, kSize);
      std::memcpy(to + 3 * i + 2, from + i * stride + third, kSize);
    }
  }
  std::fill_n(to + 3 * count, kLanes, Element{0});
}

template <class Element>
HWY_INLINE void scatter_elements(const Element* HWY_RESTRICT from, const Pixels& image, int x, int y,
                                 int count) {
  constexpr int64_t kSize = sizeof(Element);
  std::byte* to = image.at(x, y);
  const int64_t stride = image.pixel_stride;
  if (image.channels >= 3 && stride == 3 * kSize) {
    std::memcpy(to, from, count * stride);
    return;
  }
  for (int c = 0; c < std::min(image.channels, 3); ++c)
    for (int i = 0; i < count; ++i) std::memcpy(to + i * stride + c * kSize, from + 3 * i + c, kSize);
}

inline HWY_NOINLINE void read_span(const Pixels& image, int x, int y, int count, Span& span) {
  if (image.type == ElementType::kFloat32) return gather_elements(image, x, y, count, span.values);
  HWY_ALIGN uint16_t halves[3 * kSpanPixels + kLanes];
  gather_elements(image, x, y, count, halves);
  for (int i = 0; i < 3 * count; i += kLanes) {
    if constexpr (kConvertsHalves) {
      store(hn::PromoteTo(kFloats, hn::BitCast(Halves(), hn::Load(HalfBits(), halves + i))), span.values + i);
    } else {
      for (int j = i; j < i + kLanes; ++j) span.values[j] = half_to_float(halves[j]);
    }
  }
}

// A block's rows are too short for the hardware to see a stream in them. Row y may be past the image.
HWY_INLINE void prefetch_span(const Pixels& image, int x, int y, int count) {
  const int64_t stride = std::abs(image.pixel_stride);
  if (y >= image.extent.height || stride > int64_t{kCacheLineBytes}) return;
  const std::byte* lowest = std::min(image.at(x, y), image.at(x + count - 1, y));
  for (int64_t byte = 0; byte < count * stride; byte += kCacheLineBytes) prefetch_to_l2(lowest + byte);
}

// Writes as many of the three channels as the image has.
inline HWY_NOINLINE void write_span(const Span& span, const Pixels& image, int x, int y, int count) {
  if (image.type == ElementType::kFloat32) return scatter_elements(span.values, image, x, y, count);
  HWY_ALIGN uint16_t halves[3 * kSpanPixels + kLanes];
  for (int i = 0; i < 3 * count; i += kLanes) {
    if constexpr (kConvertsHalves) {
      hn::Store(hn::BitCast(HalfBits(), hn::DemoteTo(Halves(), load(span.values + i))), HalfBits(),
                halves + i);
    } else {
      for (int j = i; j < i + kLanes; ++j) halves[j] = float_to_half(span.values[j]);
    }
  }
  scatter_elements(halves, image, x, y, count);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

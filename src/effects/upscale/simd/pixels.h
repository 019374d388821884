// Vectors of the upscaler's pixels: from its images, and to and from its state.
#pragma once

#include "effects/common/simd/colors.h"
#include "effects/common/simd/lanes.h"
#include "effects/upscale/cpu_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

HWY_INLINE IntegerVector truncated(Vector value) { return hn::ConvertInRangeTo(kIntegers, value); }
HWY_INLINE Vector saturate(Vector x) { return hn::Min(hn::Max(x, splat(0)), splat(1)); }
HWY_INLINE Vector mix(Vector a, Vector b, Vector t) { return hn::MulAdd(b - a, t, a); }
HWY_INLINE Vector limited(Vector x, double largest) {
  return hn::Min(hn::Max(x, splat(-largest)), splat(largest));
}
HWY_INLINE IntegerVector byte_of(IntegerVector words, int index) {
  return hn::ShiftRightSame(words, 8 * index) & whole(255);
}
HWY_INLINE Vector signed_byte_of(IntegerVector words, int index) {
  return to_floats(hn::ShiftRight<24>(hn::ShiftLeftSame(words, 24 - 8 * index)));
}
HWY_INLINE Vector dequantized(Vector byte) { return (byte + splat(127)) * splat(nss::kOutputStep); }

HWY_INLINE Colors scaled(const Colors& c, Vector factor) {
  return {c.r * factor, c.g * factor, c.b * factor};
}
HWY_INLINE Colors add_scaled(const Colors& sum, const Colors& c, Vector weight) {
  return {hn::MulAdd(c.r, weight, sum.r), hn::MulAdd(c.g, weight, sum.g), hn::MulAdd(c.b, weight, sum.b)};
}
HWY_INLINE Colors mix(const Colors& a, const Colors& b, Vector t) {
  return {mix(a.r, b.r, t), mix(a.g, b.g, t), mix(a.b, b.b, t)};
}
HWY_INLINE Colors limited(const Colors& c, double largest = nss::kLargestColor) {
  return {limited(c.r, largest), limited(c.g, largest), limited(c.b, largest)};
}
HWY_INLINE Vector largest(const Colors& c) { return hn::Max(c.r, hn::Max(c.g, c.b)); }
HWY_INLINE Vector smallest(const Colors& c) { return hn::Min(c.r, hn::Min(c.g, c.b)); }
// As the network sees a colour: without its negative components.
HWY_INLINE Colors tone_mapped(const Colors& c) {
  const Colors positive{hn::Max(c.r, splat(0)), hn::Max(c.g, splat(0)), hn::Max(c.b, splat(0))};
  return scaled(positive, splat(1) / (splat(1) + largest(positive)));
}

// ---- Images ----

// Calls use(pixels, x, y) for each vector of `area`, which is in the padded image.
template <bool kRepairs = false, class Use>
HWY_INLINE void for_each_vector(const Pixels& image, const nss::Axes& axes, const Rect& area,
                                const Use& use) {
  Span span;
  Span mirrored;
  for (int y = area.y0; y < area.y1; ++y) {
    const int row = axes[1].source(y);
    for (int x = area.x0; x < area.x1; x += kSpanPixels) {
      const int count = std::min(kSpanPixels, area.x1 - x);
      const int stored = std::clamp(axes[0].render - x, 0, count);
      if (stored > 0) {
        prefetch_span(image, x, row + 2, stored);
        read_span(image, x, row, stored, span);
        if (kRepairs) repair_span(image, x, row, stored, span, nullptr);
      }
      for (int i = stored; i < count; ++i) {
        read_span(image, axes[0].source(x + i), row, 1, mirrored);
        if (kRepairs) repair_span(image, axes[0].source(x + i), row, 1, mirrored, nullptr);
        std::copy_n(mirrored.values, 3, span.values + 3 * i);
      }
      std::fill(span.values + 3 * count, span.values + 3 * round_up(count, kLanes), 0.0F);
      for (int i = 0; i < count; i += kLanes) {
        Colors pixels;
        hn::LoadInterleaved3(kFloats, span.values + 3 * i, pixels.r, pixels.g, pixels.b);
        use(pixels, x + i, y);
      }
    }
  }
}

// The planes that both stages have.
constexpr int kColorPlane = 0;
constexpr int kMotionPlane = 3;
constexpr int kOwnPlane = 5;

// Colour is repaired and exposed, and motion is in render pixels.
inline void stage_color_and_motion(const NssJob& job, const NssPatch& patch, const Rect& area) {
  for_each_vector<true>(job.color, job.frame.axes, area, [&](const Colors& pixels, int x, int y) HWY_ATTR {
    const Colors color = limited(scaled(pixels, splat(job.exposure)));
    hn::StoreU(color.r, kFloats, patch.at(kColorPlane, x, y));
    hn::StoreU(color.g, kFloats, patch.at(kColorPlane + 1, x, y));
    hn::StoreU(color.b, kFloats, patch.at(kColorPlane + 2, x, y));
  });
  for_each_vector(job.motion, job.frame.axes, area, [&](const Colors& pixels, int x, int y) HWY_ATTR {
    for (const int axis : {0, 1}) {
      const Vector moved = (axis == 0 ? pixels.r : pixels.g) * splat(job.frame.motion_scale[axis]);
      const Vector bounded = clip(moved, splat(-nss::kLongestMotion), splat(nss::kLongestMotion));
      hn::StoreU(hn::IfThenElseZero(hn::IsFinite(moved), bounded), kFloats,
                 patch.at(kMotionPlane + axis, x, y));
    }
  });
}

// ---- The state ----

// Where motion is smooth, neighbouring lanes read neighbouring pixels.
HWY_INLINE bool is_a_run(IntegerVector index) {
  return hn::AllTrue(kIntegers, index == hn::Iota(kIntegers, hn::GetLane(index)));
}

HWY_INLINE IntegerVector fetch(const int32_t* plane, IntegerVector index) {
  return is_a_run(index) ? hn::LoadU(kIntegers, plane + hn::GetLane(index))
                         : hn::GatherIndex(kIntegers, plane, index);
}

// The history is finite, so its halves differ from floats only in the exponent's bias. Those without a
// leading one are 2^28 times smaller than their pixel's largest, and may read as 0.
constexpr int kHalfBias = 112 << 23;
constexpr double kLeastHalf = 0x1p-14;

HWY_INLINE IntegerVector narrowed(Vector value) {
  const Vector size = hn::Abs(value);
  const IntegerVector bits =
      hn::BitCast(kIntegers, hn::Max(size, hn::MulAdd(size, splat(0.5), splat(kLeastHalf / 2))));
  return hn::ShiftRight<13>(bits + whole(0xFFF - kHalfBias) + (hn::ShiftRight<13>(bits) & whole(1))) |
         (hn::ShiftRight<16>(hn::BitCast(kIntegers, value)) & whole(0x8000));
}

template <int kWords>
HWY_INLINE Colors fetch_history(const int32_t* history, IntegerVector index) {
  IntegerVector words[3];
  if (!is_a_run(index)) {
    for (int i = 0; i < kWords; ++i)
      words[i] = hn::GatherIndex(kIntegers, history + i, index * whole(kWords));
  } else if constexpr (kWords == 2) {
    hn::LoadInterleaved2(kIntegers, history + 2 * hn::GetLane(index), words[0], words[1]);
  } else {
    hn::LoadInterleaved3(kIntegers, history + 3 * hn::GetLane(index), words[0], words[1], words[2]);
  }
  if constexpr (kWords == 2) {
    return scaled({low_half(words[0]), high_half(words[0]), low_half(words[1])},
                  hn::BitCast(kFloats, words[1] & whole(~0xFFFF)));
  } else {
    return {hn::BitCast(kFloats, words[0]), hn::BitCast(kFloats, words[1]), hn::BitCast(kFloats, words[2])};
  }
}

// Stores three words for each of `count` lanes, or two.
template <int kWords>
HWY_INLINE void store_interleaved(IntegerVector a, IntegerVector b, IntegerVector c, int32_t* to, int count) {
  HWY_ALIGN int32_t part[kWords * kLanes];
  int32_t* whole_vectors = count >= kLanes ? to : part;
  if constexpr (kWords == 2) {
    hn::StoreInterleaved2(a, b, kIntegers, whole_vectors);
  } else {
    hn::StoreInterleaved3(a, b, c, kIntegers, whole_vectors);
  }
  if (count < kLanes) std::copy_n(part, kWords * count, to);
}

template <int kWords>
HWY_INLINE void store_history(const Colors& c, int32_t* to, int count) {
  if constexpr (kWords == 2) {
    constexpr int kShift = nss::kHistoryExponent << 23;
    const IntegerVector top = hn::BitCast(kIntegers, largest({hn::Abs(c.r), hn::Abs(c.g), hn::Abs(c.b)}));
    const IntegerVector unit = hn::Max((top & whole(255 << 23)) - whole(kShift), whole(1 << 23));
    const Colors units = scaled(c, hn::BitCast(kFloats, whole(254 << 23) - unit));
    store_interleaved<2>(narrowed(units.r) | hn::ShiftLeft<16>(narrowed(units.g)), narrowed(units.b) | unit,
                         whole(0), to, count);
  } else {
    store_interleaved<3>(hn::BitCast(kIntegers, c.r), hn::BitCast(kIntegers, c.g),
                         hn::BitCast(kIntegers, c.b), to, count);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Vectors of the upscaler's pixels: from its images, and to and from its state.
#pragma once

#include "cpu/kernels/spans.h"
#include "cpu/nss_job.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

HWY_INLINE IntegerVector whole(int value) { return hn::Set(kIntegers, value); }
HWY_INLINE Vector to_floats(IntegerVector value) { return hn::ConvertTo(kFloats, value); }
HWY_INLINE IntegerVector truncated(Vector value) { return hn::ConvertInRangeTo(kIntegers, value); }
HWY_INLINE IntegerVector clamped(IntegerVector index, int extent) {
  return hn::Min(hn::Max(index, whole(0)), whole(extent - 1));
}
HWY_INLINE Vector saturate(Vector x) { return hn::Min(hn::Max(x, splat(0)), splat(1)); }
HWY_INLINE Vector mix(Vector a, Vector b, Vector t) { return hn::MulAdd(b - a, t, a); }
HWY_INLINE Vector safe(Vector x) {
  return hn::IfThenElseZero(x > splat(0), hn::Min(x, splat(nss::kLargestColor)));
}
HWY_INLINE IntegerVector byte_of(IntegerVector words, int index) {
  return hn::ShiftRightSame(words, 8 * index) & whole(255);
}
HWY_INLINE Vector signed_byte_of(IntegerVector words, int index) {
  return to_floats(hn::ShiftRight<24>(hn::ShiftLeftSame(words, 24 - 8 * index)));
}
HWY_INLINE Vector dequantized(Vector byte) { return (byte + splat(127)) * splat(nss::kOutputStep); }

struct Rgb {
  Vector r, g, b;
};
HWY_INLINE Rgb grey(Vector value) { return {value, value, value}; }
HWY_INLINE Rgb scaled(const Rgb& c, Vector factor) { return {c.r * factor, c.g * factor, c.b * factor}; }
HWY_INLINE Rgb add_scaled(const Rgb& sum, const Rgb& c, Vector weight) {
  return {hn::MulAdd(c.r, weight, sum.r), hn::MulAdd(c.g, weight, sum.g), hn::MulAdd(c.b, weight, sum.b)};
}
HWY_INLINE Rgb mix(const Rgb& a, const Rgb& b, Vector t) {
  return {mix(a.r, b.r, t), mix(a.g, b.g, t), mix(a.b, b.b, t)};
}
HWY_INLINE Rgb safe(const Rgb& c) { return {safe(c.r), safe(c.g), safe(c.b)}; }
HWY_INLINE Vector largest(const Rgb& c) { return hn::Max(c.r, hn::Max(c.g, c.b)); }
HWY_INLINE Vector smallest(const Rgb& c) { return hn::Min(c.r, hn::Min(c.g, c.b)); }
HWY_INLINE Rgb tone_mapped(const Rgb& c) { return scaled(c, splat(1) / (splat(1) + largest(c))); }

// ---- Images ----

// Calls use(pixels, x, y) for each vector of `area`, which is in the padded image.
template <class Use>
HWY_INLINE void for_each_vector(const Pixels& image, const nss::Axes& axes, const Rect& area,
                                const Use& use) {
  Span span;
  Span mirrored;
  for (int y = area.y0; y < area.y1; ++y) {
    const int row = axes[1].source(y);
    for (int x = area.x0; x < area.x1; x += kSpanPixels) {
      const int count = std::min(kSpanPixels, area.x1 - x);
      const int inside = std::clamp(axes[0].render - x, 0, count);
      if (inside > 0) {
        prefetch_span(image, x, row + 2, inside);
        read_span(image, x, row, inside, span);
      }
      for (int i = inside; i < count; ++i) {
        read_span(image, axes[0].source(x + i), row, 1, mirrored);
        std::copy_n(mirrored.values, 3, span.values + 3 * i);
      }
      std::fill(span.values + 3 * count, span.values + 3 * round_up(count, kLanes), 0.0F);
      for (int i = 0; i < count; i += kLanes) {
        Rgb pixels;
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

// Colour is exposed and safe, and motion is in render pixels.
inline void stage_color_and_motion(const NssJob& job, const NssPatch& patch, const Rect& area) {
  for_each_vector(job.color, job.frame.axes, area, [&](const Rgb& pixels, int x, int y) HWY_ATTR {
    const Rgb color = safe(scaled(pixels, splat(job.exposure)));
    hn::StoreU(color.r, kFloats, patch.at(kColorPlane, x, y));
    hn::StoreU(color.g, kFloats, patch.at(kColorPlane + 1, x, y));
    hn::StoreU(color.b, kFloats, patch.at(kColorPlane + 2, x, y));
  });
  for_each_vector(job.motion, job.frame.axes, area, [&](const Rgb& pixels, int x, int y) HWY_ATTR {
    for (const int axis : {0, 1}) {
      const Vector moved = (axis == 0 ? pixels.r : pixels.g) * splat(job.frame.motion_scale[axis]);
      const Vector limited = clip(moved, splat(-nss::kLongestMotion), splat(nss::kLongestMotion));
      hn::StoreU(hn::IfThenElseZero(hn::IsFinite(moved), limited), kFloats,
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

// The history is finite and not negative, so its halves differ from floats only in the exponent's bias and
// in that those under kLeastHalf have no leading one.
constexpr int kHalfBias = 112 << 23;
constexpr double kLeastHalf = 0x1p-14;

HWY_INLINE Vector widened(IntegerVector half) {
  const Vector value = hn::BitCast(kFloats, hn::ShiftLeft<13>(half) + whole(kHalfBias));
  return hn::Min(value, hn::MulSub(value, splat(2), splat(kLeastHalf)));
}

HWY_INLINE IntegerVector narrowed(Vector value) {
  const IntegerVector bits =
      hn::BitCast(kIntegers, hn::Max(value, hn::MulAdd(value, splat(0.5), splat(kLeastHalf / 2))));
  return hn::ShiftRight<13>(bits + whole(0xFFF - kHalfBias) + (hn::ShiftRight<13>(bits) & whole(1)));
}

template <int kWords>
HWY_INLINE Rgb fetch_history(const int32_t* history, IntegerVector index) {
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
    return {widened(words[0] & whole(0xFFFF)), widened(hn::ShiftRight<16>(words[0])), widened(words[1])};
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
HWY_INLINE void store_history(const Rgb& c, int32_t* to, int count) {
  if constexpr (kWords == 2) {
    store_interleaved<2>(narrowed(c.r) | hn::ShiftLeft<16>(narrowed(c.g)), narrowed(c.b), whole(0), to,
                         count);
  } else {
    store_interleaved<3>(hn::BitCast(kIntegers, c.r), hn::BitCast(kIntegers, c.g),
                         hn::BitCast(kIntegers, c.b), to, count);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Moves parts of tensors, of any type and with any strides, to and from dense floats.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "backends/cpu/kernels/primitives.h"
#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// Each converts one element, and perhaps a vector of them.

struct Float32Elements {
  using Stored = float;
  static constexpr bool kHasVectors = true;
  static HWY_INLINE Vector widen(Vector stored) { return stored; }
  static HWY_INLINE Vector narrow(Vector value) { return value; }
  static HWY_INLINE float to_float(float stored) { return stored; }
  static HWY_INLINE float from_float(float value) { return value; }
};

struct Float16Elements {
  using Stored = uint16_t;
  static constexpr bool kHasVectors = kConvertsHalves;
  static HWY_INLINE Vector widen(hn::Vec<HalfBits> stored) {
    return hn::PromoteTo(kFloats, hn::BitCast(Halves(), stored));
  }
  static HWY_INLINE auto narrow(Vector value) {
    return hn::BitCast(HalfBits(), hn::DemoteTo(Halves(), value));
  }
  static HWY_INLINE float to_float(uint16_t stored) { return half_to_float(stored); }
  static HWY_INLINE uint16_t from_float(float value) { return float_to_half(value); }
};

template <class Integer>
struct IntegerElements {
  using Stored = Integer;
  using Tag = hn::Rebind<std::conditional_t<sizeof(Integer) == 1, Integer, int8_t>, Floats>;
  using Limits = std::numeric_limits<Integer>;
  static constexpr bool kHasVectors = sizeof(Integer) == 1;
  static HWY_INLINE Vector widen(hn::Vec<Tag> stored) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, stored));
  }
  static HWY_INLINE auto narrow(Vector value) {
    const Vector clipped = clip(value, splat(Limits::min()), splat(Limits::max()));
    return hn::DemoteTo(Tag(),
                        hn::ConvertInRangeTo(kIntegers, hn::IfThenZeroElse(hn::IsNaN(value), clipped)));
  }
  static HWY_INLINE float to_float(Integer stored) { return static_cast<float>(stored); }
  static HWY_INLINE Integer from_float(float value) {
    if (value >= static_cast<float>(Limits::max())) return Limits::max();
    if (value <= static_cast<float>(Limits::min())) return Limits::min();
    return std::isnan(value) ? 0 : static_cast<Integer>(value);
  }
};

struct BoolElements : IntegerElements<uint8_t> {
  static HWY_INLINE auto narrow(Vector value) {
    const auto is_false = hn::RebindMask(kIntegers, hn::Eq(value, splat(0)));
    return hn::DemoteTo(Tag(), hn::IfThenZeroElse(is_false, hn::Set(kIntegers, 1)));
  }
  static HWY_INLINE uint8_t from_float(float value) { return value != 0 ? 1 : 0; }
};

template <class Elements>
using StoredTag = hn::Rebind<typename Elements::Stored, Floats>;

// In both, a last vector that is not whole moves back over the one before, if there is one.
template <class Elements>
HWY_INLINE void load_run(const typename Elements::Stored* from, float* to, ptrdiff_t count) {
  if constexpr (Elements::kHasVectors) {
    const StoredTag<Elements> tag;
    const ptrdiff_t last = count - kLanes;
    if (last < 0) return hn::StoreU(Elements::widen(hn::LoadN(tag, from, count)), kFloats, to);
    for (ptrdiff_t i = 0; i < last; i += kLanes)
      hn::StoreU(Elements::widen(hn::LoadU(tag, from + i)), kFloats, to + i);
    hn::StoreU(Elements::widen(hn::LoadU(tag, from + last)), kFloats, to + last);
  } else {
    for (ptrdiff_t i = 0; i < count; ++i) to[i] = Elements::to_float(from[i]);
  }
}

template <class Elements>
HWY_INLINE void store_run(const float* from, typename Elements::Stored* to, ptrdiff_t count) {
  if constexpr (Elements::kHasVectors) {
    const StoredTag<Elements> tag;
    const ptrdiff_t last = count - kLanes;
    if (last < 0) return hn::StoreN(Elements::narrow(hn::LoadN(kFloats, from, count)), tag, to, count);
    for (ptrdiff_t i = 0; i < last; i += kLanes)
      hn::StoreU(Elements::narrow(hn::LoadU(kFloats, from + i)), tag, to + i);
    hn::StoreU(Elements::narrow(hn::LoadU(kFloats, from + last)), tag, to + last);
  } else {
    for (ptrdiff_t i = 0; i < count; ++i) to[i] = Elements::from_float(from[i]);
  }
}

// Strided elements go through a dense buffer of this many, so that they are converted a vector at a time.
constexpr int kBufferElements = 256;

// locate(i) is the offset of element i.
template <class Elements, class Locate>
HWY_INLINE void gather_run(const typename Elements::Stored* from, const Locate& locate, float* to,
                           int count) {
  if constexpr (std::is_same_v<Elements, Float32Elements> || !Elements::kHasVectors) {
    HWY_UNROLL(4)
    for (int i = 0; i < count; ++i) to[i] = Elements::to_float(from[locate(i)]);
  } else {
    typename Elements::Stored buffer[kBufferElements];
    for (int first = 0; first < count; first += kBufferElements) {
      const int part = std::min(kBufferElements, count - first);
      HWY_UNROLL(4)
      for (int i = 0; i < part; ++i) buffer[i] = from[locate(first + i)];
      load_run<Elements>(buffer, to + first, part);
    }
  }
}

template <class Elements, class Locate>
HWY_INLINE void scatter_run(const float* from, typename Elements::Stored* to, const Locate& locate,
                            int count) {
  if constexpr (std::is_same_v<Elements, Float32Elements> || !Elements::kHasVectors) {
    HWY_UNROLL(4)
    for (int i = 0; i < count; ++i) to[locate(i)] = Elements::from_float(from[i]);
  } else {
    typename Elements::Stored buffer[kBufferElements];
    for (int first = 0; first < count; first += kBufferElements) {
      const int part = std::min(kBufferElements, count - first);
      store_run<Elements>(from + first, buffer, part);
      HWY_UNROLL(4)
      for (int i = 0; i < part; ++i) to[locate(first + i)] = buffer[i];
    }
  }
}

// Both need a vector of pixels at least.
void interleave_colors(const float* planes, ptrdiff_t stride, float* pixels, ptrdiff_t count) {
  for (ptrdiff_t next = 0; next < count; next += kLanes) {
    const ptrdiff_t i = std::min(next, count - kLanes);
    hn::StoreInterleaved3(hn::LoadU(kFloats, planes + i), hn::LoadU(kFloats, planes + stride + i),
                          hn::LoadU(kFloats, planes + 2 * stride + i), kFloats, pixels + kColors * i);
  }
}

void separate_colors(const float* pixels, float* planes, ptrdiff_t stride, ptrdiff_t count) {
  for (ptrdiff_t next = 0; next < count; next += kLanes) {
    const ptrdiff_t i = std::min(next, count - kLanes);
    Vector colors[kColors];
    hn::LoadInterleaved3(kFloats, pixels + kColors * i, colors[0], colors[1], colors[2]);
    for (int c = 0; c < kColors; ++c) hn::StoreU(colors[c], kFloats, planes + c * stride + i);
  }
}

#if HWY_TARGET == HWY_AVX3
// Takes whole cache lines at both ends. The last squares move back over the ones before.
void transpose_squares(const float* from, ptrdiff_t stride, float* to, ptrdiff_t pitch, int rows,
                       int columns) {
  for (int next_column = 0; next_column < columns; next_column += kLanes) {
    for (int next_row = 0; next_row < rows; next_row += kLanes) {
      const int column = std::min(next_column, columns - kLanes);
      const int row = std::min(next_row, rows - kLanes);
      Vector lines[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) lines[i] = hn::LoadU(kFloats, from + row + (column + i) * stride);
      // Each perfect shuffle rotates the bits of an element's place by one.
      HWY_UNROLL(4)
      for (int bit = 1; bit < kLanes; bit *= 2) {
        Vector shuffled[kLanes];
        HWY_UNROLL(8)
        for (int i = 0; i < kLanes / 2; ++i) {
          shuffled[2 * i] = hn::InterleaveWholeLower(kFloats, lines[i], lines[i + kLanes / 2]);
          shuffled[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, lines[i], lines[i + kLanes / 2]);
        }
        HWY_UNROLL(16)
        for (int i = 0; i < kLanes; ++i) lines[i] = shuffled[i];
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) hn::StoreU(lines[i], kFloats, to + (row + i) * pitch + column);
    }
  }
}
#endif

// to[row * pitch + column] = from[row + column * stride]. Every target has vectors of four.
void transpose(const float* from, ptrdiff_t stride, float* to, ptrdiff_t pitch, int rows, int columns) {
  if (columns == kColors && pitch == kColors && rows >= kLanes)
    return interleave_colors(from, stride, to, rows);
  if (rows == kColors && stride == kColors && columns >= kLanes)
    return separate_colors(from, to, pitch, columns);
#if HWY_TARGET == HWY_AVX3
  if (rows >= kLanes && columns >= kLanes) return transpose_squares(from, stride, to, pitch, rows, columns);
#endif
  constexpr int kSide = 4;
  const hn::FixedTag<float, kSide> quad;
  int column = 0;
  for (; column + kSide <= columns; column += kSide, from += kSide * stride, to += kSide) {
    int row = 0;
    for (; row + kSide <= rows; row += kSide) {
      const auto a = hn::LoadU(quad, from + row);
      const auto b = hn::LoadU(quad, from + row + stride);
      const auto c = hn::LoadU(quad, from + row + 2 * stride);
      const auto d = hn::LoadU(quad, from + row + 3 * stride);
      const auto ac_low = hn::InterleaveLower(quad, a, c);
      const auto bd_low = hn::InterleaveLower(quad, b, d);
      const auto ac_high = hn::InterleaveUpper(quad, a, c);
      const auto bd_high = hn::InterleaveUpper(quad, b, d);
      hn::StoreU(hn::InterleaveLower(quad, ac_low, bd_low), quad, to + row * pitch);
      hn::StoreU(hn::InterleaveUpper(quad, ac_low, bd_low), quad, to + (row + 1) * pitch);
      hn::StoreU(hn::InterleaveLower(quad, ac_high, bd_high), quad, to + (row + 2) * pitch);
      hn::StoreU(hn::InterleaveUpper(quad, ac_high, bd_high), quad, to + (row + 3) * pitch);
    }
    for (; row < rows; ++row)
      for (int i = 0; i < kSide; ++i) to[row * pitch + i] = from[row + i * stride];
  }
  for (; column < columns; ++column, from += stride, ++to)
    for (int row = 0; row < rows; ++row) to[row * pitch] = from[row];
}

HWY_INLINE bool is_transposed(const Rows& rows) {
  return rows.type == ElementType::kFloat32 && rows.offsets == nullptr && rows.row_stride == 1 &&
         rows.count > 1 && rows.columns > 1 && rows.column_stride != 1 && rows.column_stride != 0;
}

// As one row, where they follow each other at both ends of the move.
HWY_INLINE Rows joined(Rows rows, ptrdiff_t pitch) {
  if (rows.columns == 1) rows.column_stride = pitch == 1 && rows.count > 1 ? rows.row_stride : 1;
  if (rows.offsets == nullptr && pitch == rows.columns &&
      rows.row_stride == rows.columns * rows.column_stride) {
    rows.columns *= rows.count;
    rows.count = 1;
  }
  return rows;
}

template <class Elements>
HWY_NOINLINE void load_as(const Rows& given, float* to, ptrdiff_t pitch) {
  const Rows rows = joined(given, pitch);
  const auto* data = reinterpret_cast<const Elements::Stored*>(rows.data);
  if (rows.offsets != nullptr && rows.columns == 1 && pitch == 1)
    return gather_run<Elements>(data, [&](int i) { return rows.offsets[i]; }, to, rows.count);
  if (rows.column_stride == 1) {
    for (int row = 0; row < rows.count; ++row, to += pitch)
      load_run<Elements>(data + rows.offset(row), to, rows.columns);
  } else if (rows.column_stride == 0) {
    for (int row = 0; row < rows.count; ++row, to += pitch) {
      const Vector value = hn::Set(kFloats, Elements::to_float(data[rows.offset(row)]));
      for (int i = 0; i < rows.columns; i += kLanes) hn::StoreU(value, kFloats, to + i);
    }
  } else {
    for (int row = 0; row < rows.count; ++row, to += pitch)
      gather_run<Elements>(
          data + rows.offset(row), [&](int i) { return i * rows.column_stride; }, to, rows.columns);
  }
}

template <class Elements>
HWY_NOINLINE void store_as(const float* from, ptrdiff_t pitch, const Rows& given) {
  const Rows rows = joined(given, pitch);
  auto* data = reinterpret_cast<Elements::Stored*>(rows.data);
  if (rows.offsets != nullptr && rows.columns == 1 && pitch == 1)
    return scatter_run<Elements>(from, data, [&](int i) { return rows.offsets[i]; }, rows.count);
  if (rows.column_stride == 1) {
    for (int row = 0; row < rows.count; ++row, from += pitch)
      store_run<Elements>(from, data + rows.offset(row), rows.columns);
  } else {
    for (int row = 0; row < rows.count; ++row, from += pitch)
      scatter_run<Elements>(
          from, data + rows.offset(row), [&](int i) { return i * rows.column_stride; }, rows.columns);
  }
}

template <class Visit>
HWY_INLINE void with_elements(ElementType type, const Visit& visit) {
  switch (type) {
    case ElementType::kFloat32: return visit(Float32Elements());
    case ElementType::kFloat16: return visit(Float16Elements());
    case ElementType::kInt8: return visit(IntegerElements<int8_t>());
    case ElementType::kUint8: return visit(IntegerElements<uint8_t>());
    case ElementType::kInt32: return visit(IntegerElements<int32_t>());
    case ElementType::kInt64: return visit(IntegerElements<int64_t>());
    case ElementType::kBool: return visit(BoolElements());
  }
}

}  // namespace

void load_rows(const Rows& from, float* to, ptrdiff_t pitch) {
  if (is_transposed(from))
    return transpose(from.floats(), from.column_stride, to, pitch, from.count, from.columns);
  with_elements(from.type, [&]<class Elements>(Elements) { load_as<Elements>(from, to, pitch); });
}

void store_rows(const float* from, ptrdiff_t pitch, const Rows& to) {
  if (is_transposed(to)) return transpose(from, pitch, to.floats(), to.column_stride, to.columns, to.count);
  with_elements(to.type, [&]<class Elements>(Elements) { store_as<Elements>(from, pitch, to); });
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Moves of bytes, which do not pass through floats.
#include <algorithm>

#include "backends/cpu/kernels/primitives.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
using ByteVector = hn::Vec<Bytes>;
constexpr ptrdiff_t kVectorBytes = hn::MaxLanes(Bytes());

// Calls write(bytes, target) for the longest vectors that a row holds. The last overlaps the one before. Each
// byte of `from` becomes one Target.
template <class Tag, class Target, class Write>
HWY_INLINE void for_each_vector(const Rows from, const Rows to, const Write& write) {
  constexpr ptrdiff_t kBytes = hn::MaxLanes(Tag());
  const auto size = static_cast<ptrdiff_t>(size_of(from.type));
  const bool is_one_run = from.is_dense() && to.is_dense();
  const ptrdiff_t last = (is_one_run ? from.size() : from.columns) * size - kBytes;
  if constexpr (kBytes > 1)
    if (last < 0) return for_each_vector<hn::Half<Tag>, Target>(from, to, write);
  for (int row = 0; row < (is_one_run ? 1 : from.count); ++row) {
    const auto* source = reinterpret_cast<const uint8_t*>(from.data) + from.offset(row) * size;
    Target* target = reinterpret_cast<Target*>(to.data) + to.offset(row) * size;
    for (ptrdiff_t i = 0; i < last; i += kBytes) write(hn::LoadU(Tag(), source + i), target + i);
    write(hn::LoadU(Tag(), source + last), target + last);
  }
}

// One shuffle looks among 16 entries.
HWY_INLINE ByteVector entries_of(const uint8_t* table, ByteVector bytes) {
  constexpr int kPart = 16;
#if HWY_ARCH_X86
  // Its shuffle ignores bits 4 to 6 of an index, and gives 0 where bit 7 is set. Only an index that starts
  // within the part keeps that bit clear, when 0x70 is added with saturation.
  ByteVector found = hn::Zero(Bytes());
  HWY_UNROLL(4)
  for (int part = 0; part < kPart; ++part, bytes = hn::Sub(bytes, hn::Set(Bytes(), kPart))) {
    const ByteVector indices = hn::SaturatedAdd(bytes, hn::Set(Bytes(), 0x70));
    found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(Bytes(), table + part * kPart), indices));
  }
#else
  const ByteVector low = hn::And(bytes, hn::Set(Bytes(), kPart - 1));
  const ByteVector high = hn::ShiftRight<4>(bytes);
  ByteVector found = hn::Zero(Bytes());
  for (int part = 0; part < kPart; ++part) {
    found = hn::IfThenElse(hn::Eq(high, hn::Set(Bytes(), static_cast<uint8_t>(part))),
                           hn::TableLookupBytes(hn::LoadDup128(Bytes(), table + part * kPart), low), found);
  }
#endif
  return found;
}

// To every other byte, as in a channel shuffle. Nothing after the last of them is touched.
HWY_INLINE void store_alternate(ByteVector bytes, uint8_t* to) {
  const hn::Repartition<uint16_t, Bytes> pairs;
  const ByteVector lower = hn::BitCast(Bytes(), hn::PromoteLowerTo(pairs, bytes));
  const ByteVector upper = hn::BitCast(Bytes(), hn::ShiftLeft<8>(hn::PromoteUpperTo(pairs, bytes)));
  uint8_t* second = to + kVectorBytes - 1;
  const ByteVector first_gaps = hn::LoadU(Bytes(), to);
  const ByteVector second_gaps = hn::LoadU(Bytes(), second);
  hn::StoreU(hn::OddEven(first_gaps, lower), Bytes(), to);
  hn::StoreU(hn::OddEven(upper, second_gaps), Bytes(), second);
}

}  // namespace

void copy_bytes(const Rows& from, const Rows& to, uint8_t flip) {
  for_each_vector<Bytes, uint8_t>(from, to, [flip](auto bytes, uint8_t* target) HWY_ATTR {
    const hn::DFromV<decltype(bytes)> tag;
    hn::StoreU(hn::Xor(bytes, hn::Set(tag, flip)), tag, target);
  });
}

void widen_bytes(const Rows& from, int16_t* to, ptrdiff_t pitch, int zero) {
  const uint8_t flip = unsigned_offset(from.type);
  const Rows rows{reinterpret_cast<std::byte*>(to), from.type, from.count, from.columns, pitch};
  for_each_vector<hn::Rebind<uint8_t, Shorts>, int16_t>(
      from, rows, [=](auto bytes, int16_t* target) HWY_ATTR {
        const hn::DFromV<decltype(bytes)> tag;
        const hn::Rebind<int16_t, decltype(tag)> shorts;
        const auto wide = hn::PromoteTo(shorts, hn::Xor(bytes, hn::Set(tag, flip)));
        hn::StoreU(hn::Sub(wide, hn::Set(shorts, static_cast<int16_t>(zero + flip))), shorts, target);
      });
}

void look_up(const uint8_t* table, const Rows& from, const Rows& to) {
  const ptrdiff_t from_stride = from.column_stride;
  const ptrdiff_t to_stride = to.column_stride;
  const ptrdiff_t columns = from.columns;
  // SSE2 has no shuffle of bytes.
  const bool has_vectors =
      HWY_TARGET != HWY_SSE2 && columns >= kVectorBytes && from_stride == 1 && to_stride <= 2;
  for (int row = 0; row < from.count; ++row) {
    const uint8_t* source = reinterpret_cast<const uint8_t*>(from.data) + from.offset(row);
    uint8_t* target = reinterpret_cast<uint8_t*>(to.data) + to.offset(row);
    if (!has_vectors) {
      HWY_UNROLL(4)
      for (ptrdiff_t i = 0; i < columns; ++i) target[i * to_stride] = table[source[i * from_stride]];
      continue;
    }
    for (ptrdiff_t next = 0; next < columns; next += kVectorBytes) {
      const ptrdiff_t i = std::min(next, columns - kVectorBytes);
      const ByteVector entries = entries_of(table, hn::LoadU(Bytes(), source + i));
      to_stride == 1 ? hn::StoreU(entries, Bytes(), target + i) : store_alternate(entries, target + 2 * i);
    }
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#pragma once

#include <bit>
#include <cstdint>
#include <utility>

namespace mf::cpu {

// A key and its position, which sort in rising order. Keys of 32 bits share one word with theirs.
struct PackedEntry {
  using Key = int32_t;

  PackedEntry(Key key, int position) : word(int64_t{key} * (int64_t{1} << 32) + position) {}
  [[nodiscard]] Key key() const { return static_cast<Key>(word >> 32); }
  [[nodiscard]] int position() const { return static_cast<int>(word); }
  bool operator<(const PackedEntry& other) const { return word < other.word; }

  int64_t word;
};

struct PairedEntry {
  using Key = int64_t;

  PairedEntry(Key key, int position) : pair(key, position) {}
  [[nodiscard]] Key key() const { return pair.first; }
  [[nodiscard]] int position() const { return pair.second; }
  bool operator<(const PairedEntry& other) const { return pair < other.pair; }

  std::pair<Key, int> pair;
};

// An integer in the floats' order, with both zeros equal and NaN above all.
inline int32_t ordered_bits(float value) {
  constexpr int32_t kInfinityBits = 0x7F800000;
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t size = bits & INT32_MAX;
  return size > kInfinityBits ? INT32_MAX : bits < 0 ? -size : size;
}

}  // namespace mf::cpu

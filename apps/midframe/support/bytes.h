#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace midframe::tool {

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

inline std::string_view as_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline ByteView as_bytes(std::string_view characters) { return std::as_bytes(std::span(characters)); }

inline void append(Bytes& bytes, ByteView more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

// From any alignment.
template <class Value>
Value read_native(const std::byte* field) {
  Value value;
  std::memcpy(&value, field, sizeof(Value));
  return value;
}

inline size_t read_big_endian(ByteView field) {
  size_t value = 0;
  for (const std::byte byte : field) value = value << 8 | std::to_integer<size_t>(byte);
  return value;
}

}  // namespace midframe::tool

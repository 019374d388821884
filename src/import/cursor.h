// Reads little-endian numbers and runs of bytes, and never past the end.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/error.h"

namespace mf {

class Cursor {
 public:
  Cursor(std::span<const std::byte> file, uint64_t position) : file_(file), position_(position) {}

  std::span<const std::byte> bytes(uint64_t count, std::string_view what) {
    if (position_ > file_.size() || count > file_.size() - position_) {
      fail(Fault::kInvalidModel, "truncated: ", what, " needs ", count, " bytes at offset ", position_,
           ", but there are only ", file_.size(), " in all");
    }
    position_ += count;
    return file_.subspan(position_ - count, count);
  }

  uint64_t number(int size, std::string_view what) {
    const auto little_endian = bytes(size, what);
    uint64_t value = 0;
    for (int i = 0; i < size; ++i) value |= std::to_integer<uint64_t>(little_endian[i]) << (8 * i);
    return value;
  }

  std::string characters(uint64_t count, std::string_view what) {
    return {reinterpret_cast<const char*>(bytes(count, what).data()), static_cast<size_t>(count)};
  }

 private:
  std::span<const std::byte> file_;
  uint64_t position_;
};

}  // namespace mf

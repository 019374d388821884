// How every reader enforces import/limits.h.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "import/limits.h"

namespace mf {

inline void check_count(size_t count, size_t most, const char* what) {
  if (count > most) fail(Fault::kUnsupported, "it has more ", what, " than the limit of ", most);
}

// Before one more is added to the `count` that there are.
inline void check_room(size_t count, size_t most, const char* what) { check_count(count + 1, most, what); }

inline std::string checked_name(std::string_view name) {
  if (name.size() > kMaxNameBytes)
    fail(Fault::kUnsupported, "a name has ", name.size(), " bytes; the limit is ", kMaxNameBytes);
  // Callers see names as C strings.
  if (name.find('\0') != std::string_view::npos)
    fail(Fault::kInvalidModel, "damaged: a name holds a zero byte");
  return std::string(name);
}

// Bounds what a small file can make of itself by pointing at the same bytes again and again.
class Budget {
 public:
  Budget(uint64_t bytes, const char* complaint, Fault fault = Fault::kInvalidModel)
      : all_(bytes), left_(bytes), complaint_(complaint), fault_(fault) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) fail(fault_, complaint_, "; the limit for this file is ", all_, " bytes");
    left_ -= bytes;
  }

 private:
  uint64_t all_;
  uint64_t left_;
  const char* complaint_;
  Fault fault_;
};

}  // namespace mf

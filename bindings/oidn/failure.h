// Open Image Denoise's error codes, and the exception that carries one to the boundary.
#pragma once

#include <stdexcept>

#include "base/text.h"

namespace midframe::oidn {

enum class Fault : int {
  kNone = 0,
  kUnknown = 1,
  kInvalidArgument = 2,
  kInvalidOperation = 3,
  kOutOfMemory = 4,
  kUnsupportedHardware = 5,
  kCancelled = 6
};

struct Failure : std::runtime_error {
  Failure(Fault kind, const std::string& message) : std::runtime_error(message), fault(kind) {}
  Fault fault;
};

template <class... Parts>
[[noreturn]] void fail(Fault fault, const Parts&... parts) {
  throw Failure(fault, mf::text(parts...));
}

}  // namespace midframe::oidn

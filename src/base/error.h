// Failures travel as exceptions inside the library; src/api turns them into status codes.
#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace mf {

// Numbered as mf_status.
enum class Fault {
  kInvalidArgument = 1,
  kInvalidModel,
  kUnsupported,
  kOutOfMemory,
  kIo,
  kDevice,
  kBusy,
  kCancelled,
  kInternal,
  kOverflow = 11  // 10 is MF_ERROR_NOT_READY, which is no failure.
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Parts>
[[noreturn]] void fail(Fault fault, const Parts&... parts) {
  throw Error(fault, text(parts...));
}

// Runs `work`, and puts `subject` (a file, a node) in front of the message of any failure.
template <class Work>
auto naming_failures(const std::string& subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.fault(), subject, ": ", error.what());
  }
}

}  // namespace mf

// How a command ends early. main() turns each of these into one line and an exit status.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "support/text.h"

namespace midframe::tool {

constexpr int kExitSuccess = 0;
constexpr int kExitFailedJob = 1;
constexpr int kExitWrongCall = 2;

class Failure : public std::runtime_error {
 public:
  // A name from a file may hold a zero byte, at which what() would stop.
  explicit Failure(const std::string& message) : std::runtime_error(printable(message)) {}
};

class WrongCall : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// Not a runtime_error, so that code which carries on after a failure does not carry on after Ctrl-C.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Failure(text(parts...));
}

inline void require(bool condition, const std::string& complaint) {
  if (!condition) throw WrongCall(complaint);
}

// Runs `work`, and puts `subject` (usually a file) in front of the message of any failure.
template <class Work>
auto naming_failures(const std::string& subject, const Work& work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    fail(subject, ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail(subject, ": out of memory");
  }
}

}  // namespace midframe::tool

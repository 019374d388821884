// Where failures wait until the host reads them: one slot for each thread.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>

#include "base/fork.h"
#include "oidn/failure.h"

namespace midframe::oidn {

// Fixed, so that reporting a failed allocation needs none.
using Message = std::array<char, 1024>;

struct Report {
  Fault fault = Fault::kNone;
  Message message = {};
};

// Called inside a catch block.
Report report_of_current_exception() noexcept;

using ErrorFunction = void (*)(void* user, Fault fault, const char* message);

struct ErrorListener {
  ErrorFunction function = nullptr;
  void* user = nullptr;
};

class ErrorSlots {
 public:
  // A slot keeps the first failure until it is taken. Returns who wants to hear of this one.
  ErrorListener record(const Report& report) noexcept;
  // The message lasts until this thread's next failure here.
  Fault take(const char** message) noexcept;
  void set_listener(ErrorListener listener);

 private:
  mf::PerProcess<std::mutex> mutex_;
  std::map<uint64_t, Report> slots_;
  ErrorListener listener_;
};

// For failures that belong to no device.
ErrorSlots& general_errors();

}  // namespace midframe::oidn

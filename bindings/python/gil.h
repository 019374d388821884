// Giving up the GIL and taking it back, safely even while Python exits.
#pragma once

#include <Python.h>

namespace gil {

// Once, on import. Python's exit then waits until no thread is inside the library, because the exit handlers
// that follow destroy what the library and the drivers are using.
void wait_for_threads_at_exit();

[[nodiscard]] PyThreadState* release();

// In a daemon thread, these two never return once Python has begun to exit.
void acquire(PyThreadState* thread);
// Runs signal handlers, and then `listener` unless it is None. False if one of them raised.
[[nodiscard]] bool call_listener(PyObject* listener, double done);

class Released {
 public:
  Released() = default;
  ~Released() { acquire(thread_); }
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;

  [[nodiscard]] PyThreadState* thread() const { return thread_; }

 private:
  PyThreadState* thread_ = release();
};

}  // namespace gil

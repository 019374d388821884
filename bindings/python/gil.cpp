// An exiting Python ends each daemon thread that wants the GIL with pthread_exit. That unwinds the stack, and
// aborts the process at the library's first noexcept frame, so the thread is put to sleep before it gets
// there. This file is compiled without exceptions: pthread_cleanup_push then works with any C++ runtime.
#include "gil.h"

#include <atomic>
#include <chrono>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace gil {
namespace {

std::atomic<int> threads_inside = 0;

template <class Work>
void or_sleep_for_ever(const Work& work) {
#ifdef _WIN32
  work();  // There a thread ends without unwinding.
#else
  const auto sleep_for_ever = [](void* /*unused*/) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  };
  pthread_cleanup_push(sleep_for_ever, nullptr);
  work();
  pthread_cleanup_pop(0);
#endif
}

}  // namespace

void wait_for_threads_at_exit() {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { threads_inside = 0; });
#endif
  Py_AtExit([] {
    while (threads_inside > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

PyThreadState* release() {
  ++threads_inside;
  return PyEval_SaveThread();
}

void acquire(PyThreadState* thread) {
  --threads_inside;
  or_sleep_for_ever([&] { PyEval_RestoreThread(thread); });
}

bool call_listener(PyObject* listener, double done) {
  or_sleep_for_ever([&] {
    if (PyErr_CheckSignals() == 0 && listener != Py_None)
      Py_XDECREF(PyObject_CallFunction(listener, "d", done));
  });
  return PyErr_Occurred() == nullptr;
}

}  // namespace gil

#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace mf {

#ifdef __EMSCRIPTEN__
constexpr bool kHasThreads = false;  // They would need a page that is isolated across origins.
#else
constexpr bool kHasThreads = true;
#endif

// Calls task(i) for each i below count on short-lived threads, for slow one-off work such as compiling.
// Rethrows a task's failure once all have ended.
template <class Task>
void run_side_by_side(size_t count, const Task& task) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++) task(index);
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(count, std::thread::hardware_concurrency()); ++i) {
    // Where no thread can be started, the helper is deferred and finds nothing left to do.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace mf

#include "base/parallel.h"

#include <algorithm>
#include <exception>

#include "base/machine.h"

namespace mf {

void parallel_for(size_t count, int threads, const ThreadPool::HostLoop& host,
                  const std::function<void(size_t)>& task) {
  if (count == 0) return;
  std::atomic<size_t> next = 0;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  };
  ThreadPool pool(static_cast<int>(std::min<size_t>(count, threads > 0 ? threads : usable_cores())), host);
  pool.offer(
      pool.workers(), [](void* shared, size_t /*worker*/) { (*static_cast<decltype(work)*>(shared))(); },
      &work);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace mf

// Mesa's drivers join their threads when the process exits, even in a forked child, which has none of them.
// That is harmless until glibc, which keeps a thread's descriptor on its stack, reuses or unmaps those
// stacks: the child's exit then hangs or crashes. So before Midframe starts threads in such a child, it gives
// each of those stacks to a thread that ends at once and stays joinable.
#pragma once

#include <atomic>

#ifdef __GLIBC__
#include <pthread.h>
#include <sys/stat.h>
#endif

namespace mf {

class DriverThreads {
#ifdef __GLIBC__
 public:
  // After opening a GPU.
  static void watch_forks() {
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { others_at_fork_ = count_other_threads(); }, nullptr,
                       [] { free_stacks_ = inherited_stacks_ += others_at_fork_; });
  }

  // At the start of every call from the host.
  static void reserve_inherited_stacks() {
    if (free_stacks_.load(std::memory_order_relaxed) == 0) return;
    for (int left = free_stacks_.exchange(0); left > 0; --left) {
      pthread_t placeholder{};
      pthread_create(&placeholder, nullptr, [](void* nothing) { return nothing; }, nullptr);
    }
  }

 private:
  // The folder has two links of its own, and one for each thread.
  static int count_other_threads() {
    struct stat folder{};
    return stat("/proc/self/task", &folder) == 0 ? static_cast<int>(folder.st_nlink) - 3 : 0;
  }

  static inline std::atomic<int> others_at_fork_ = 0;
  static inline std::atomic<int> inherited_stacks_ = 0;  // From all earlier generations.
  static inline std::atomic<int> free_stacks_ = 0;
#else
 public:
  static void watch_forks() {}
  static void reserve_inherited_stacks() {}
#endif
};

}  // namespace mf

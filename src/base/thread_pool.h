#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/fork.h"

namespace mf {

#ifdef __EMSCRIPTEN__
constexpr bool kHasThreads = false;  // They would need a page that is isolated across origins.
#else
constexpr bool kHasThreads = true;
#endif

// The threads of a device: its own, or the host's job system. A forked child starts its own on first use.
class ThreadPool {
 public:
  using Task = void (*)(void* context, size_t worker);
  using HostLoop = std::function<void(size_t count, Task task, void* context)>;

  // `workers` counts the calling thread. If the system refuses a thread, the pool makes do with fewer.
  ThreadPool(int workers, HostLoop host);

  [[nodiscard]] int workers() const { return workers_; }

  // Offers `task` to workers 0 to count - 1, and returns when none is inside it. Only worker 0 is sure to
  // come, so that a thread that the system has parked delays nobody: a task must take work until none is
  // left, and must not throw. Callers on several threads take turns.
  void offer(int count, Task task, void* context);
  // Calls task(i) for each i below count. Rethrows a task's failure once all have ended.
  void for_each(size_t count, const std::function<void(size_t)>& task);

 private:
  static constexpr size_t kLineBytes = 64;  // Of a cache.

  struct Offer {
    int count;
    Task task;
    void* context;
  };

  class Threads {
   public:
    ~Threads();

    // Returns how many workers there are, with the calling thread.
    int start(int workers);
    // Starts the threads first, if that has not been tried.
    void run(const Offer& offer, int workers);

   private:
    void serve(int worker);
    uint64_t wait_for_news(uint64_t seen);
    void announce();

    bool is_started_ = false;
    std::vector<std::thread> threads_;
    std::mutex turn_;
    std::mutex sleep_;
    std::condition_variable wake_;
    std::atomic<int> sleepers_ = 0;
    std::atomic<bool> stopping_ = false;
    // Idle workers poll this line, so the count that busy ones write has another.
    alignas(kLineBytes) std::atomic<uint64_t> news_ = 0;
    std::atomic<const Offer*> offer_ = nullptr;
    alignas(kLineBytes) std::atomic<int> inside_ = 0;
  };

  HostLoop host_;
  PerProcess<Threads> threads_;
  int workers_;
};

}  // namespace mf

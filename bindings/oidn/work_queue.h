// A device's asynchronous work: tasks run in the order given, on a thread that starts with the first.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "base/fork.h"

namespace midframe::oidn {

// Destroying it finishes what is queued. A forked child finds it empty.
class WorkQueue {
 public:
  void add(std::function<void()> task);
  void wait();
  // Waits, then throws the first failure since the last call. Work that a fork left behind is one.
  void finish();

 private:
  struct Worker {
    ~Worker();

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;  // The first one stays here while it runs.
    std::exception_ptr failure;
    bool is_closing = false;
    std::thread thread;
  };

  void serve(Worker& worker);

  std::atomic<size_t> unfinished_ = 0;  // In a forked child it counts the parent's too.
  mf::PerProcess<Worker> worker_;
};

}  // namespace midframe::oidn

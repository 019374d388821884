// A device's asynchronous work: tasks run in the order given, on a thread that starts with the first.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace midframe::oidn {

class WorkQueue {
 public:
  // Finishes what is queued.
  ~WorkQueue();

  void add(std::function<void()> task);
  void wait();
  // Waits, then throws the first failure since the last call.
  void finish();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // The first one stays here while it runs.
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::thread worker_;
};

}  // namespace midframe::oidn

#include "oidn_compat/work_queue.h"

#include <utility>

namespace midframe::oidn {

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  if (worker_.joinable()) worker_.join();
}

void WorkQueue::add(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (!worker_.joinable()) worker_ = std::thread([this] { serve(); });
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

void WorkQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return tasks_.empty(); });
}

void WorkQueue::finish() {
  wait();
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void WorkQueue::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !tasks_.empty() || is_closing_; });
    if (tasks_.empty()) return;
    std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    std::exception_ptr failure;
    try {
      std::exchange(task, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = failure;
    tasks_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace midframe::oidn

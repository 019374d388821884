#include "oidn/work_queue.h"

#include <utility>

#include "oidn/failure.h"

namespace midframe::oidn {

WorkQueue::Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex);
    is_closing = true;
  }
  changed.notify_all();
  if (thread.joinable()) thread.join();
}

void WorkQueue::add(std::function<void()> task) {
  Worker& worker = *worker_;
  const std::scoped_lock lock(worker.mutex);
  if (!worker.thread.joinable()) worker.thread = std::thread([this, &worker] { serve(worker); });
  worker.tasks.push_back(std::move(task));
  ++unfinished_;
  worker.changed.notify_all();
}

void WorkQueue::wait() {
  Worker& worker = *worker_;
  std::unique_lock lock(worker.mutex);
  worker.changed.wait(lock, [&] { return worker.tasks.empty(); });
}

void WorkQueue::finish() {
  Worker& worker = *worker_;
  std::unique_lock lock(worker.mutex);
  worker.changed.wait(lock, [&] { return worker.tasks.empty(); });
  if (worker.failure) std::rethrow_exception(std::exchange(worker.failure, nullptr));
  if (unfinished_.exchange(0) != 0)
    fail(Fault::kCancelled, "work that was queued when the process forked runs only in the parent");
}

void WorkQueue::serve(Worker& worker) {
  std::unique_lock lock(worker.mutex);
  for (;;) {
    worker.changed.wait(lock, [&] { return !worker.tasks.empty() || worker.is_closing; });
    if (worker.tasks.empty()) return;
    std::function<void()> task = std::move(worker.tasks.front());
    lock.unlock();
    std::exception_ptr failure;
    try {
      std::exchange(task, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!worker.failure) worker.failure = failure;
    worker.tasks.pop_front();
    --unfinished_;
    worker.changed.notify_all();
  }
}

}  // namespace midframe::oidn

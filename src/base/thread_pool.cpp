#include "base/thread_pool.h"

#include <chrono>
#include <exception>
#include <utility>

#include "base/machine.h"
#include "base/steady_clock.h"
#include "base/system.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace mf {
namespace {

// Workers finish a launch up to one batch apart, some 100 us, and waking a sleeper takes about 50 us.
constexpr std::chrono::microseconds kPollTime{300};
// About a microsecond of pauses. Yielding between them lets an oversubscribed machine get on.
constexpr int kPausesPerYield = 32;

void pause() {
#ifdef __x86_64__
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// False if the condition does not come true within kPollTime.
template <class Condition>
bool poll(const Condition& is_met) {
  const auto deadline = SteadyClock::now() + kPollTime;
  do {
    for (int i = 0; i < kPausesPerYield; ++i) {
      if (is_met()) return true;
      pause();
    }
    std::this_thread::yield();
  } while (SteadyClock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int workers, HostLoop host)
    : host_(std::move(host)), workers_(host_ ? workers : threads_->start(workers)) {}

void ThreadPool::offer(int count, Task task, void* context) {
  if (count <= 1) return task(context, 0);
  if (host_) return host_(count, task, context);
  threads_->run({count, task, context}, workers_);
}

void ThreadPool::for_each(size_t count, const std::function<void(size_t)>& task) {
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
  offer(workers_, [](void* shared, size_t /*worker*/) { (*static_cast<decltype(work)*>(shared))(); }, &work);
  if (failure) std::rethrow_exception(failure);
}

int ThreadPool::Threads::start(int workers) {
  is_started_ = true;
  for (int worker = 1; worker < workers; ++worker) {
    try {
      threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::exception&) {
      return worker;
    }
  }
  return workers;
}

ThreadPool::Threads::~Threads() {
  stopping_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Threads::run(const Offer& offer, int workers) {
  const std::scoped_lock turn(turn_);
  if (!is_started_) start(workers);
  offer_ = &offer;
  announce();
  offer.task(offer.context, 0);
  // A worker counts itself in before it looks for the offer, so it is either waited for or finds none.
  offer_ = nullptr;
  while (!poll([&] { return inside_ == 0; })) doze(kPollTime / 4);
}

void ThreadPool::Threads::announce() {
  ++news_;
  if (sleepers_ == 0) return;
  const std::scoped_lock lock(sleep_);
  wake_.notify_all();
}

uint64_t ThreadPool::Threads::wait_for_news(uint64_t seen) {
  const auto has_news = [&] { return news_ != seen; };
  if (!poll(has_news)) {
    std::unique_lock lock(sleep_);
    ++sleepers_;
    wake_.wait(lock, has_news);
    --sleepers_;
  }
  return news_;
}

void ThreadPool::Threads::serve(int worker) {
  unpin_this_thread();
  for (uint64_t seen = 0; !stopping_;) {
    seen = wait_for_news(seen);
    ++inside_;
    const Offer* offer = offer_;
    if (offer != nullptr && worker < offer->count) offer->task(offer->context, worker);
    --inside_;
  }
}

}  // namespace mf

#include "backends/cpu/team.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/arithmetic.h"

namespace mf::cpu {

Team::Team(std::shared_ptr<ThreadPool> pool) : pool_(std::move(pool)), stretches_(pool_->workers()) {}

void Team::run(int count, const Loop& loop) {
  if (count <= 0) return;
  loop_ = loop;
  loop_.workers = std::min(workers(), count);
  for (int worker = 0; worker < loop_.workers; ++worker) {
    Stretch& stretch = stretches_[worker];
    stretch.next.store(static_cast<int>(int64_t{count} * worker / loop_.workers), std::memory_order_relaxed);
    stretch.end = static_cast<int>(int64_t{count} * (worker + 1) / loop_.workers);
  }
  const auto task = [](void* team, size_t worker) {
    static_cast<Team*>(team)->work(static_cast<int>(worker));
  };
  pool_->offer(loop_.workers, task, this);
}

void Team::work(int worker) {
  const FloatMode mode(loop_.subnormals);
  for (int i = 0; i < loop_.workers; ++i) {
    Stretch& stretch = stretches_[(worker + i) % loop_.workers];
    int first = stretch.next.load(std::memory_order_relaxed);
    while (first < stretch.end) {
      // Even batches, rather than full ones and a small remainder.
      const int left = stretch.end - first;
      const int end = first + ceil_div(left, ceil_div(left, loop_.largest_batch));
      if (!stretch.next.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
      loop_.body({first, end, worker});
      first = end;
    }
  }
}

}  // namespace mf::cpu

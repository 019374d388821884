#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "backends/cpu/float_mode.h"
#include "backends/cpu/memory.h"
#include "base/thread_pool.h"

namespace mf::cpu {

// Items [first, end) of a loop, and which worker has them.
struct Batch {
  int first = 0;
  int end = 0;
  int worker = 0;
};

// Spreads loops over a pool, one loop at a time. Each worker starts on its own stretch of the items, so
// that it mostly reads what it wrote in the loop before, and then helps with the others'.
class Team {
 public:
  explicit Team(std::shared_ptr<ThreadPool> pool);

  [[nodiscard]] int workers() const { return pool_->workers(); }

  // Calls body(batch) for batches of at most `largest_batch` that cover [0, count). It must not throw.
  template <class Body>
  void for_each_batch(int count, int largest_batch, Subnormals subnormals, const Body& body) {
    run(count, {std::cref(body), largest_batch, subnormals});  // By reference, which allocates nothing.
  }

 private:
  struct Loop {
    std::function<void(const Batch&)> body;
    int largest_batch = 1;
    Subnormals subnormals = Subnormals::kKeep;
    int workers = 1;
  };

  struct alignas(kCacheLineBytes) Stretch {
    std::atomic<int> next = 0;
    int end = 0;
  };

  void run(int count, const Loop& loop);
  void work(int worker);

  std::shared_ptr<ThreadPool> pool_;
  std::vector<Stretch> stretches_;
  Loop loop_;
};

}  // namespace mf::cpu

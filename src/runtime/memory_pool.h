// Memory whose content matters only during a job, so that jobs which take turns can share it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/fork.h"

namespace mf {

// `Blocks` starts empty, and whoever has the turn grows it to what the job needs.
template <class Blocks>
class MemoryPool {
  struct State {
    std::recursive_mutex mutex;  // A progress callback that runs another user gets an error, and no deadlock.
    bool is_taken = false;
    std::multiset<uint64_t> needs;
    Blocks blocks;
  };
  struct EndTurn {
    void operator()(State* state) const {
      state->is_taken = false;
      state->mutex.unlock();
    }
  };

 public:
  // Its `blocks` are the holder's alone.
  using Turn = std::unique_ptr<State, EndTurn>;

  class User {
   public:
    // With no `pool` it has one to itself. `need` is about the bytes that its jobs take.
    User(std::shared_ptr<MemoryPool> pool, uint64_t need)
        : pool_(pool ? std::move(pool) : std::make_shared<MemoryPool>()), need_(need) {
      State& state = *pool_->state_;
      const std::scoped_lock lock(state.mutex);
      state.needs.insert(need);
    }
    // The largest user takes the memory with it, and the next job allocates what is still needed.
    ~User() {
      if (joined_.is_inherited()) return;
      State& state = *pool_->state_;
      const std::scoped_lock lock(state.mutex);
      state.needs.erase(state.needs.find(need_));
      if (!state.is_taken && state.needs.lower_bound(need_) == state.needs.end()) state.blocks = Blocks();
    }
    User(const User&) = delete;
    User& operator=(const User&) = delete;

    [[nodiscard]] Turn take_turn() const {
      State& state = *pool_->state_;
      std::unique_lock lock(state.mutex);
      if (std::exchange(state.is_taken, true))
        fail(Fault::kBusy, "a job's callback cannot use the memory that the job shares");
      lock.release();
      return Turn(&state);
    }

   private:
    std::shared_ptr<MemoryPool> pool_;
    uint64_t need_;
    ForkStamp joined_;
  };

 private:
  PerProcess<State> state_;
};

// Null unless `is_shared`.
template <class Pool>
std::shared_ptr<Pool> pool_if(bool is_shared) {
  return is_shared ? std::make_shared<Pool>() : nullptr;
}

}  // namespace mf

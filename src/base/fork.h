// A forked child has its parent's objects but none of its threads. It must not wait for those threads, take
// locks that they held, or call a GPU's driver about objects that the parent still uses.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
#include <pthread.h>
#endif

namespace mf {

// Never 0, and higher in a child than in its parent. Unlike the process's id it costs no system call.
inline uint32_t fork_generation() {
  static std::atomic<uint32_t> generation = 1;
#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
#endif
  return generation.load(std::memory_order_relaxed);
}

// Tells whether the object that holds it was made before a fork, in the parent.
class ForkStamp {
 public:
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }

 private:
  uint32_t generation_ = fork_generation();
};

// An atomic flag that a forked child finds clear, because the thread that would clear it is not there.
class ProcessFlag {
 public:
  // Returns whether it was set already.
  bool set() { return set_in_.exchange(fork_generation()) == fork_generation(); }
  void clear() { set_in_ = 0; }
  [[nodiscard]] bool is_set() const { return set_in_ == fork_generation(); }

 private:
  std::atomic<uint32_t> set_in_ = 0;
};

// A value with threads or locks in it. A forked child gets a new one when it first asks, and never touches
// or destroys its parent's.
template <class Value>
class PerProcess {
 public:
  PerProcess() = default;
  ~PerProcess() {
    if (Stamped* stamped = stamped_; !stamped->stamp.is_inherited()) delete stamped;
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  Value& operator*() const {
    Stamped* stamped = stamped_;
    if (!stamped->stamp.is_inherited()) return stamped->value;
    auto fresh = std::make_unique<Stamped>();
    return stamped_.compare_exchange_strong(stamped, fresh.get()) ? fresh.release()->value : stamped->value;
  }
  Value* operator->() const { return &**this; }

 private:
  struct Stamped {
    ForkStamp stamp;
    Value value;
  };

  mutable std::atomic<Stamped*> stamped_ = new Stamped();
};

}  // namespace mf

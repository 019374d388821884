// The host's floating-point state: traps, rounding and flushing. Midframe, the drivers that it calls and the
// threads that it starts all compute in the default state, and the host's callbacks run in the host's.
#pragma once

#include <cstdint>
#include <utility>

#if !defined(__x86_64__) && !defined(__EMSCRIPTEN__)
#include <cfenv>
#endif

namespace mf {

// A thread's state. A new one is the default: round to nearest, keep subnormals, trap nothing.
class FloatState {
#ifdef __x86_64__
  // <cfenv> saves the whole x87 unit, which is too slow to do around each step's progress callback.
 public:
  static FloatState current() {
    FloatState state;
    asm volatile("stmxcsr %0\n fnstcw %1" : "=m"(state.sse_), "=m"(state.x87_) : : "memory");
    return state;
  }

  void apply() const {
    // An x87 flag that is set would trap as soon as it is unmasked.
    if (current().x87_ != x87_) asm volatile("fnclex\n fldcw %0" : : "m"(x87_) : "memory");
    asm volatile("ldmxcsr %0" : : "m"(sse_) : "memory");
  }

 private:
  uint32_t sse_ = 0x1F80;
  uint16_t x87_ = 0x037F;  // The C library takes the rounding mode from here.
#elif defined(__EMSCRIPTEN__)
  // WebAssembly has only the default state.
 public:
  static FloatState current() { return {}; }
  void apply() const {}
#else
 public:
  static FloatState current() {
    FloatState state;
    state.is_default_ = std::fegetenv(&state.saved_) != 0;
    return state;
  }

  void apply() const { std::fesetenv(is_default_ ? FE_DFL_ENV : &saved_); }

 private:
  std::fenv_t saved_{};
  bool is_default_ = true;
#endif
};

// While it lives, the thread is in the default state. Every call from the host starts with one.
class DefaultFloats {
 public:
  // A thread that works for a call made on another is given that call's host_state().
  explicit DefaultFloats(FloatState host = FloatState::current())
      : host_(host), outer_(std::exchange(innermost(), this)) {
    FloatState().apply();
  }
  ~DefaultFloats() {
    innermost() = outer_;
    host_.apply();
  }
  DefaultFloats(const DefaultFloats&) = delete;
  DefaultFloats& operator=(const DefaultFloats&) = delete;

  static FloatState host_state() { return innermost() != nullptr ? innermost()->host_ : FloatState(); }

 private:
  friend class HostFloats;

  static DefaultFloats*& innermost() {
    thread_local DefaultFloats* scope = nullptr;
    return scope;
  }

  FloatState host_;
  DefaultFloats* outer_;
};

// While it lives, the thread is back in the host's state. What the host changes meanwhile stays its own.
class HostFloats {
 public:
  HostFloats() {
    if (scope_ == nullptr) return;
    DefaultFloats::innermost() = scope_->outer_;
    scope_->host_.apply();
  }
  ~HostFloats() {
    if (scope_ != nullptr) scope_->host_ = FloatState::current();
    DefaultFloats::innermost() = scope_;
    own_.apply();
  }
  HostFloats(const HostFloats&) = delete;
  HostFloats& operator=(const HostFloats&) = delete;

 private:
  FloatState own_ = FloatState::current();
  DefaultFloats* scope_ = DefaultFloats::innermost();
};

template <class Callback, class... Arguments>
auto call_host(Callback callback, Arguments... arguments) {
  const HostFloats floats;
  return callback(arguments...);
}

}  // namespace mf

#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include "base/float_state.h"
#endif

namespace mf::cpu {

// Flushing spares the network the slow path that some processors take for subnormals.
enum class Subnormals { kKeep, kFlush };

// While it lives, this thread rounds to nearest and traps nothing, whatever the host has chosen.
class FloatMode {
 public:
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

#ifdef __x86_64__
  explicit FloatMode(Subnormals subnormals) : saved_(_mm_getcsr()) {
    constexpr uint32_t kMaskAllExceptions = 0x1F80;
    constexpr uint32_t kFlushInputsAndResults = 0x8040;
    _mm_setcsr(kMaskAllExceptions | (subnormals == Subnormals::kFlush ? kFlushInputsAndResults : 0));
  }
  ~FloatMode() { _mm_setcsr(saved_); }

 private:
  uint32_t saved_;
#elif defined(__aarch64__)
  explicit FloatMode(Subnormals subnormals) {
    constexpr uint64_t kFlushToZero = uint64_t{1} << 24;
    asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(control_), "=r"(status_));
    asm volatile("msr fpcr, %0" : : "r"(subnormals == Subnormals::kFlush ? kFlushToZero : 0) : "memory");
  }
  ~FloatMode() { asm volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(control_), "r"(status_) : "memory"); }

 private:
  uint64_t control_ = 0;
  uint64_t status_ = 0;
#else
  explicit FloatMode(Subnormals /*subnormals*/) {}

 private:
  DefaultFloats floats_;
#endif
};

}  // namespace mf::cpu

// Highway, for the one target that the including file has named in HWY_BASELINE_TARGETS.
//
// No file gets wider compiler flags. Only the code between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE is
// compiled for the target, and all of that is in the target's own namespace. So the linker can never pick
// a wide copy of a shared inline function, as long as every #include stays outside those two.
#pragma once

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#include <hwy/highway.h>

#include "cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
static_assert(kBlock % kLanes == 0 && kLanes % kQuad == 0);

HWY_INLINE Vector splat(double value) { return hn::Set(kFloats, static_cast<float>(value)); }
HWY_INLINE Vector load(const float* aligned) { return hn::Load(kFloats, aligned); }
HWY_INLINE void store(Vector value, float* aligned) { hn::Store(value, kFloats, aligned); }

HWY_INLINE void prefetch_to_l1(const void* address) { __builtin_prefetch(address, 0, 3); }
HWY_INLINE void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }

HWY_INLINE void copy_block(const float* from, float* to) {
  for (int lane = 0; lane < kBlock; lane += kLanes) store(load(from + lane), to + lane);
}

HWY_INLINE void clear_block(float* block) {
  for (int lane = 0; lane < kBlock; lane += kLanes) store(hn::Zero(kFloats), block + lane);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

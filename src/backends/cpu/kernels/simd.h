// Highway, for the one target that the build has named in HWY_BASELINE_TARGETS.
//
// No file gets wider compiler flags. Only the code between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE is
// compiled for the target, and all of that is in the target's own namespace. So the linker can never pick
// a wide copy of a shared inline function, as long as every #include stays outside those two.
#pragma once

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_BROKEN_EMU128 0
#include <hwy/highway.h>

#include "backends/cpu/blocked_view.h"
#include "backends/cpu/primitives.h"

// Some processors of this target have the instructions that multiply and add integers in one step.
#define MF_HAS_VNNI (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)

// The member of an effect's table of kernels that this target defines; see LaunchContext::kernels.
#if HWY_TARGET == HWY_AVX3
#define MF_SIMD_TABLE kAvx512
#elif HWY_TARGET == HWY_AVX2
#define MF_SIMD_TABLE kAvx2
#else
#define MF_SIMD_TABLE kBaseline
#endif

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
static_assert(kMaxLanes % kLanes == 0 && kBlock % kLanes == 0);

using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;
constexpr Integers kIntegers;
using Shorts = hn::Repartition<int16_t, Floats>;

// A panel of weights is this wide. See kGroup: AVX-512 and NEON have 32 registers, the others 16.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// The others emulate the conversions, without infinities or correct rounding.
constexpr bool kConvertsHalves = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
using HalfBits = hn::Rebind<uint16_t, Floats>;
using Halves = hn::Rebind<hwy::float16_t, Floats>;

HWY_INLINE Vector splat(double value) { return hn::Set(kFloats, static_cast<float>(value)); }
HWY_INLINE Vector load(const float* aligned) { return hn::Load(kFloats, aligned); }
HWY_INLINE void store(Vector value, float* aligned) { hn::Store(value, kFloats, aligned); }

// The first `count` lanes, or all if there are fewer. A load makes the others zero.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_some(Tag tag, const hn::TFromD<Tag>* from, ptrdiff_t count) {
  return HWY_LIKELY(count >= ptrdiff_t{hn::MaxLanes(tag)}) ? hn::LoadU(tag, from)
                                                           : hn::LoadN(tag, from, count);
}
template <class Tag>
HWY_INLINE void store_some(hn::Vec<Tag> value, Tag tag, hn::TFromD<Tag>* to, ptrdiff_t count) {
  if (HWY_LIKELY(count >= ptrdiff_t{hn::MaxLanes(tag)})) return hn::StoreU(value, tag, to);
  hn::StoreN(value, tag, to, count);
}

// Both give x where it is NaN. On x86 that is what the instructions do with their second operand.
HWY_INLINE Vector at_least(Vector x, Vector low) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Vector at_most(Vector x, Vector high) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}
HWY_INLINE Vector clip(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

HWY_INLINE Vector hard_sigmoid(Vector x, Vector a, Vector b) {
  return clip(hn::MulAdd(x, a, b), splat(0), splat(1));
}
HWY_INLINE Vector hard_swish(Vector x) { return hn::Mul(x, hard_sigmoid(x, splat(1.0 / 6), splat(0.5))); }

// NaN where either is.
HWY_INLINE Vector maximum(Vector x, Vector y) { return hn::IfThenElse(hn::IsNaN(y), y, at_least(x, y)); }
HWY_INLINE Vector minimum(Vector x, Vector y) { return hn::IfThenElse(hn::IsNaN(y), y, at_most(x, y)); }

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

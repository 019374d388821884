// Colours as every effect reads them on the CPU: without NaN, and with broken pixels repaired.
#pragma once

#include "backends/cpu/kernels/spans.h"
#include "effects/common/cpu_kernels.h"
#include "effects/common/repair.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// NaN becomes 0.
HWY_INLINE Vector clean(Vector v, double low, double high) {
  return hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(v), v), splat(low)), splat(high));
}

// Replaces the broken pixels, and marks them in `repairs` unless that is null.
inline HWY_NOINLINE void repair_span(const Pixels& image, int x, int y, int count, Span& span,
                                     RepairMap* repairs) {
  const Vector limit = splat(repair::kAbsurdRatio);
  auto is_sound = hn::Le(hn::Zero(kFloats), limit);
  for (int i = 0; i < 3 * count; i += kLanes)
    is_sound = hn::And(is_sound, hn::Le(hn::Abs(load(span.values + i)), limit));
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_sound))) return;
  for (int i = 0; i < count; ++i) {
    float* pixel = span.values + 3 * i;
    if (repair::magnitude_of({pixel[0], pixel[1], pixel[2]}) <= repair::kAbsurdRatio) continue;
    const auto mean = replacement(image, x + i, y);
    if (!mean) continue;
    std::ranges::copy(*mean, pixel);
    if (repairs != nullptr) repairs->mark(x + i, y);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

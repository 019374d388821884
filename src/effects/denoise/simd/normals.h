// The normal encodings of effects/denoise/transfer.h.
#pragma once

#include "effects/common/simd/colors.h"
#include "effects/denoise/transfer.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

inline HWY_NOINLINE void decode_normals(NormalEncoding encoding, Span& span, int count) {
  if (encoding == NormalEncoding::kSigned) return;
  const bool is_unorm = encoding != NormalEncoding::kOctahedral;
  for (int i = 0; i < 3 * count; i += kLanes) {
    const Vector stored = clean(load(span.values + i), is_unorm ? 0 : -1, 1);
    store(is_unorm ? hn::MulSub(stored, splat(2), splat(1)) : stored, span.values + i);
  }
  for (float* normal = span.values; normal != span.values + 3 * count; normal += 3) {
    if (encoding == NormalEncoding::kUnorm) {
      if (normal[0] + normal[1] + normal[2] == -3) std::fill_n(normal, 3, 0.0F);
      continue;
    }
    const float z = 1 - std::abs(normal[0]) - std::abs(normal[1]);
    const float fold = std::max(-z, 0.0F);
    const float x = normal[0] + (normal[0] >= 0 ? -fold : fold);
    const float y = normal[1] + (normal[1] >= 0 ? -fold : fold);
    const float scale = 1 / std::sqrt(x * x + y * y + z * z);
    normal[0] = x * scale;
    normal[1] = y * scale;
    normal[2] = z * scale;
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

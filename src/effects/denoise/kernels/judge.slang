// Judge, with a thread for each link and cell.
import temporal;

[[vk::binding(0)]]
RWStructuredBuffer<float4> verdicts;
[[vk::binding(1)]]
StructuredBuffer<float4> cells;

// The weighted sums of some cells.
struct Pool {
  float4 first;
  float4 second;

  float count() { return first.w + kLeastCount; }
  float3 contrast() { return first.xyz / count(); }
  float variance() { return second.y / count() + kLeastVariance; }
  float other_variance() { return second.z / count() + kLeastVariance; }
  // The mean of <(q - center)^2>, over the variance.
  float spread(float3 center) {
    return max(second.x / count() + mean(center * (center - 2 * contrast())), 0) / variance();
  }
};

[shader("compute")]
[numthreads(16, 8, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 cell = int2(thread.xy);
  const int link = int(thread.z);
  if (!has_link(link) || !is_inside(cell, cell_counts()))
    return;
  Pool wide = { float4(0), float4(0) };
  Pool near = wide;
  for (int y = -kWideRadius; y <= kWideRadius; ++y) {
    const float4 weights = kCellWeights;
    [ForceUnroll]
    for (int x = -kWideRadius; x <= kWideRadius; ++x) {
      const int2 other = cell + int2(x, y);
      const float weight = is_inside(other, cell_counts()) ? weights[abs(x)] * weights[abs(y)] : 0;
      const int index = cell_index(link, clamp(other, 0, cell_counts() - 1));
      const Pool one = { weight * cells[index], weight * cells[index + 1] };
      wide.first += one.first;
      wide.second += one.second;
      if (abs(x) <= 1 && abs(y) <= 1) {
        near.first += one.first;
        near.second += one.second;
      }
    }
  }
  const float3 contrast = wide.contrast();
  const float significance = mean(contrast * contrast) * wide.count() / (kSignificance * wide.variance());
  const float3 shift = contrast * (significance / (1 + significance));
  const float near_spread = kNearWeight * near.spread(shift);
  const float doubt = squared(near_spread) * near_spread + squared(kWideWeight * wide.spread(contrast)) +
                      squared(kShiftWeight * mean(shift * shift)) +
                      squared(squared(wide.other_variance() / (kNoisierRatio * wide.variance())));
  const float in_common = wide.second.w / (wide.count() * wide.variance());
  verdicts[cell_index(link, cell)] = float4(shift, 1 / (1 + doubt));
  verdicts[cell_index(link, cell) + 1] = float4(
      near.variance(), saturate((kSharedBySeed - in_common) / (kSharedBySeed - kSharedByChance)), 0, 0);
}

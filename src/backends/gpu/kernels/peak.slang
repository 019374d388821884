// Vector multiply-adds and nothing else, to measure the device's ceiling.
import launch;

[[vk::binding(0)]]
RWStructuredBuffer<float> output;

static const int kChains = 16;

[shader("compute")]
[numthreads(128, 1, 1)]
void main(uint thread: SV_GroupIndex) {
  float4 sums[kChains];
  [ForceUnroll]
  for (int i = 0; i < kChains; ++i) sums[i] = float4(4 * i + thread) + float4(0, 1, 2, 3);
  const float4 factor = launch.requested_scale * float4(1, 0.9, 0.8, 0.7);
  for (int turn = 0; turn < launch.region.x; ++turn) {
    [ForceUnroll]
    for (int i = 0; i < kChains; ++i) sums[i] = mad(sums[i], factor, factor);
  }
  [ForceUnroll]
  for (int i = 1; i < kChains; ++i) sums[0] += sums[i];
  output[thread] = dot(sums[0], 1);
}

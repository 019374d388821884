// One workgroup turns the cells into a scale, summing in a fixed order so that runs repeat exactly.
import launch;

[[vk::binding(0)]]
RWStructuredBuffer<float> scale;
// The last four may reach into the padding of their place.
[[vk::binding(1)]]
StructuredBuffer<float4> cells;

static const int kThreads = 256;
// The kernel waits on memory and nothing else, so each thread keeps this many loads in flight.
static const int kBatch = 4;
groupshared float2 totals[kThreads];  // The sum of logarithms, and the count.

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint index: SV_GroupIndex) {
  const int count = launch.requested_scale != 0 ? 0 : launch.inputs[0].z;
  float2 total = 0;
  [loop]
  for (int first = int(index); 4 * first < count; first += kThreads * kBatch) {
    float2 batch = 0;
    [ForceUnroll]
    for (int i = 0; i < kBatch; ++i) {
      const int quad = first + i * kThreads;
      const float4 luminances = cells[min(quad, (count - 1) / 4)];
      [ForceUnroll]
      for (int c = 0; c < 4; ++c)
        batch += select((4 * quad + c < count) & (luminances[c] > 1e-8), float2(log2(luminances[c]), 1),
                        float2(0));
    }
    total += batch;
  }
  totals[index] = total;
  [loop]
  for (uint reach = kThreads / 2; reach > 0; reach /= 2) {
    GroupMemoryBarrierWithGroupSync();
    if (index < reach)
      totals[index] += totals[index + reach];
  }
  if (index != 0)
    return;
  const float automatic = totals[0].y > 0 ? 0.18 * exp2(-totals[0].x / totals[0].y) : 1;
  scale[0] = launch.requested_scale != 0 ? launch.requested_scale : automatic;
}

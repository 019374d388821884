// One workgroup turns the cells into a scale and a desaturation. It sums in a fixed order, so that runs
// repeat exactly. With STARTER it is slower but compiles sooner.
import gamut;
import launch;

[vk::constant_id(4)]
const int kMeasuresGamut = 0;

[[vk::binding(0)]]
RWStructuredBuffer<float> result;
// cell_luminance.slang explains the sign of a luminance.
[[vk::binding(1)]]
StructuredBuffer<float4> cells;

static const float kMostBrightening = 1000;
static const int kThreads = 256;
#ifdef STARTER
static const int kBatch = 1;
#else
// The kernel waits on memory and nothing else, so each thread keeps this many loads in flight.
static const int kBatch = 4;
#endif
groupshared float2 totals[kThreads];  // The sum of logarithms, and the count.
groupshared float3 amounts[kThreads];

float cell_value(int index) { return cells[index >> 2][index & 3]; }

// The most that any of a thread's cells needs.
float3 needed_amounts(int thread, int count) {
  float3 most = 0;
  [loop]
  for (int first = 4 * thread; first < count; first += 4 * kThreads) {
#ifdef STARTER
    [loop]
#else
    [ForceUnroll]
#endif
    for (int i = 0; i < 4; ++i) {
      const int cell = min(first + i, count - 1);
      const float3 own = { cell_value(count + cell), cell_value(2 * count + cell),
                           cell_value(3 * count + cell) };
      most = max(most, cell_value(cell) < 0 ? own : float3(0));
    }
  }
  return most;
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint index: SV_GroupIndex) {
  const int count = launch.requested_scale > 0 && kMeasuresGamut == 0 ? 0 : launch.inputs[0].z;
  float2 total = 0;
  bool has_excess = false;
  [loop]
  for (int first = int(index); 4 * first < count; first += kThreads * kBatch) {
    float2 batch = 0;
    [ForceUnroll]
    for (int i = 0; i < kBatch; ++i) {
      const int quad = first + i * kThreads;
      const float4 luminances = cells[min(quad, (count - 1) / 4)];
      [ForceUnroll]
      for (int c = 0; c < 4; ++c) {
        const float luminance = select(4 * quad + c < count, luminances[c], 0.0);
        batch += select(abs(luminance) > 1e-8, float2(log2(abs(luminance)), 1), float2(0));
        has_excess = has_excess | (luminance < 0);
      }
    }
    total += batch;
  }
  totals[index] = total;
  amounts[index] = 0;
  if (kMeasuresGamut != 0 && has_excess)
    amounts[index] = needed_amounts(int(index), count);
  [loop]
  for (uint reach = kThreads / 2; reach > 0; reach /= 2) {
    GroupMemoryBarrierWithGroupSync();
    if (index < reach) {
      totals[index] += totals[index + reach];
      amounts[index] = max(amounts[index], amounts[index + reach]);
    }
  }
  if (index != 0)
    return;
  const float automatic = totals[0].y > 0 ? 0.18 * exp2(-totals[0].x / totals[0].y) : 0;
  const float requested = launch.requested_scale;
  const bool gives_way = automatic > 0 && automatic * kMostBrightening < -requested;
  // The largest float is exposure::kScaleIsOnDevice.
  if (asuint(requested) != 0x7F7FFFFF)
    result[0] = requested == 0 || gives_way ? automatic : abs(requested);
  const float3 desaturation = invertible(amounts[0]);
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) result[1 + c] = desaturation[c];
}

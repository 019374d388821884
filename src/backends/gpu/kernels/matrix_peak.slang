// Matrix multiply-adds and nothing else, to measure the device's ceiling. The host sets their shape.
import launch;
import matrix;

[[vk::binding(0)]]
RWStructuredBuffer<float> output;

static const int kChains = 16;

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint thread: SV_GroupIndex) {
  SumMatrix sums[kChains];
  [ForceUnroll]
  for (int i = 0; i < kChains; ++i) sums[i] = SumMatrix(i);
  let weights = WeightMatrix(half(launch.requested_scale));
  let pixels = PixelMatrix(half(1 - launch.requested_scale));
  for (int turn = 0; turn < launch.region.x; ++turn) {
    [ForceUnroll]
    for (int i = 0; i < kChains; ++i) sums[i] = multiply_add(weights, pixels, sums[i]);
  }
  [ForceUnroll]
  for (int i = 1; i < kChains; ++i) sums[0] = sums[0] + sums[i];
  float total = 0;
  for (uint i = 0; i < SumMatrix.GetLength(); ++i) total += sums[0][i];
  output[thread] = total;
}

// Upsampling, pooling, stacking and ReLU on their own. A thread writes one quad.
import blocked;
import launch;
import maximum;

[vk::constant_id(10)]
const int kRelu = 0;
[vk::constant_id(11)]
const int kPool = 0;
[vk::constant_id(12)]
const int kUpsample = 0;

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
StructuredBuffer<Quad> first;
[[vk::binding(2)]]
StructuredBuffer<Quad> second;

Quad larger(Quad a, Quad b) { return Quad(maximum_or_nan(float4(a), float4(b))); }

[ForceInline]
Quad resample(StructuredBuffer<Quad> source, Window window, int2 position, int quad) {
  if (kPool == 0)
    return source[quad_index(window, position >> kUpsample, quad)];
  Quad largest = source[quad_index(window, 2 * position, quad)];
  [ForceUnroll]
  for (int i = 1; i < 4; ++i)
    largest = larger(largest, source[quad_index(window, 2 * position + int2(i & 1, i >> 1), quad)]);
  return largest;
}

[shader("compute")]
[numthreads(32, 4, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  const int quad = int(group.z);
  if (group.y == 0) {
    clear_border(output, quad, quad + 1, int(group.x * 128 + index), groups_across(32) * 128);
    return;
  }
  const int2 position = launch.region.xy + int2(group.x * 32, group_row(group.y) * 4) + int2(local.xy);
  if (!is_in_region(position))
    return;
  Quad result = Quad(0);
  if (4 * quad < launch.channel_counts.x)
    result = resample(first, input_window(0), position, quad);
  // The second source need not start on a quad's boundary.
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
    const int channel = 4 * quad + i - launch.channel_counts.x;
    if (channel >= 0 && channel < launch.channel_counts.y)
      result[i] = resample(second, input_window(1), position, channel / 4)[channel % 4];
  }
  output[quad_index(output_window(), position, quad)] = kRelu != 0 ? larger(result, Quad(0)) : result;
}

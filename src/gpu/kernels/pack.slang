// PackStep: a tensor becomes features. A thread writes one quad.
import elements;
import features;
import launch;

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
ByteAddressBuffer tensor;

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
  const int4 layout = launch.inputs[0];
  const Run run = { layout.x + 4 * quad * layout.y + position.y * layout.z + position.x * layout.w, layout.y,
                    min(4, launch.channel_counts.x - 4 * quad) };
  float4 values = 0;
  if (run.count > 0)
    values = select(run.has(), load_floats(tensor, 1, run), 0.0);
  output[quad_index(output_window(), position, quad)] = Quad(values);
}

// PackStep: from the strided layout to the blocked one. A workgroup writes one block of channels.
import elements;
import blocked;
import launch;

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
ByteAddressBuffer tensor;

static const int kMostBlockQuads = 4;

[shader("compute")]
[numthreads(32, 4, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  const int first_quad = int(group.z) * kBlockQuads;
  if (group.y == 0) {
    clear_border(output, first_quad, first_quad + kBlockQuads, int(group.x * 128 + index),
                 groups_across(32) * 128);
    return;
  }
  // A row's threads share its quads in the order of memory, so that each store fills whole sectors.
  const int2 start = launch.region.xy + int2(group.x * 32, group_row(group.y) * 4 + local.y);
  const int quad = first_quad + int(local.x) % kBlockQuads;
  const int4 layout = launch.inputs[0];
  float4 values[kMostBlockQuads];
  [unroll]
  for (int turn = 0; turn < kBlockQuads; ++turn) {
    const int2 position =
        min(start + int2((32 * turn + int(local.x)) / kBlockQuads, 0), launch.region.zw - 1);
    const Run run = { layout.x + 4 * quad * layout.y + position.y * layout.z + position.x * layout.w,
                      layout.y, min(4, launch.channel_counts.x - 4 * quad) };
    values[turn] = 0;
    if (run.count > 0)
      values[turn] = select(run.has(), load_floats(tensor, 1, run), 0.0);
  }
  [unroll]
  for (int turn = 0; turn < kBlockQuads; ++turn) {
    const int2 position = start + int2((32 * turn + int(local.x)) / kBlockQuads, 0);
    if (is_in_region(position))
      output[quad_index(output_window(), position, quad)] = Quad(values[turn]);
  }
}

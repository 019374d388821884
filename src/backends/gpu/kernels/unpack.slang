// UnpackStep: from the blocked layout to the strided one. A thread reads one quad.
import elements;
import blocked;
import launch;
import output;

[[vk::binding(1)]]
StructuredBuffer<Quad> source;

[shader("compute")]
[numthreads(32, 4, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 position = launch.region.xy + int2(thread.xy);
  if (!is_in_region(position))
    return;
  const int quad = int(thread.z);
  const int4 layout = launch.output;
  const Run run = { layout.x + 4 * quad * layout.y + position.y * layout.z + position.x * layout.w, layout.y,
                    min(4, launch.channel_counts.x - 4 * quad) };
  store_floats(run, float4(source[quad_index(input_window(0), position, quad)]));
}

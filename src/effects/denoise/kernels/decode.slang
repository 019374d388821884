// Decode on its own, where no convolution absorbed it.
import blocked;
import image_epilogue;
import launch;

[[vk::binding(1)]]
StructuredBuffer<Quad> source;

[shader("compute")]
[numthreads(32, 4, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 position = launch.region.xy + int2(thread.xy);
  if (is_in_region(position))
    write_epilogue(position, float3(source[quad_index(input_window(0), position, 0)].xyz),
                   fetch_epilogue_state());
}

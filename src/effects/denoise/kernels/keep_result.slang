// KeepResult, with a thread for each pixel.
import denoised_pixel;
import temporal;

[[vk::binding(0)]]
RWStructuredBuffer<uint2> results;
[[vk::binding(2)]]
StructuredBuffer<uint2> blends;

[shader("compute")]
[numthreads(32, 8, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 pixel = int2(thread.xy);
  if (!is_inside(pixel, launch.size))
    return;
  const int index = index_of(pixel, launch.size);
  const uint2 blend = blends[index];
  const float share = tag_of(blend) / kLargestTag;
  results[index] = make_texel((1 - share) * read_denoised(pixel).xyz + color_of(blend, share), 0);
}

// KeepSamples, with a thread for each pixel.
import denoised_pixel;
import noisy_pixel;
import normals;
import temporal;

[vk::constant_id(3)]
const int kGuideCount = 0;
[vk::constant_id(4)]
const int kNormalEncoding = 0;

[[vk::binding(0)]]
RWStructuredBuffer<uint2> planes;
[[vk::binding(2)]]
StructuredBuffer<uint> noisy_words;
[[vk::binding(3)]]
StructuredBuffer<uint> albedo_words;
[[vk::binding(4)]]
StructuredBuffer<uint> normal_words;

uint pack_guide(float3 guide, float steps, float zero) {
  const uint3 codes = uint3(clamp(guide * steps + zero, 0, kLargestGuideCode) + 0.5);
  return codes.x | codes.y << 10 | codes.z << 20;
}

[shader("compute")]
[numthreads(32, 8, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 pixel = int2(thread.xy);
  if (!is_inside(pixel, launch.size))
    return;
  const float3 residual = read_noisy_color(noisy_words, pixel) - read_denoised(pixel).xyz;
  float3 albedo = 0;
  float3 normal = 0;
  if (kGuideCount > 0)
    albedo = read_noisy(albedo_words, 2, pixel, kRepairs != 0 ? -1 : 0);
  if (kGuideCount > 1)
    normal = decoded_normal(kNormalEncoding, read_noisy(normal_words, 3, pixel, -1));
  const int index = index_of(pixel, launch.size);
  planes[index] = make_texel(residual, 0);
  planes[plane_texels(launch.size) + index] =
      uint2(pack_guide(albedo, kAlbedoSteps, kAlbedoZero), pack_guide(normal, kNormalSteps, kNormalZero));
}

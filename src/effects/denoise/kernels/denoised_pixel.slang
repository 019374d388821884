// The first input of the stages that follow a network: four floats a pixel.
import temporal;

[[vk::binding(1)]]
StructuredBuffer<float4> denoised_pixels;

float4 read_denoised(int2 pixel) {
  const float4 stored = denoised_pixels[index_of(pixel, launch.size)];
  return float4(clamp(stored.xyz, -kLargestColor, kLargestColor), stored.w);
}

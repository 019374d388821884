import halves;
import launch;
import launch_images;
import picture;
import pixel_write;

[[vk::binding(1)]]
StructuredBuffer<uint> tensor;

float element_at(int element) {
  if (picture_type() == kFloat32)
    return asfloat(tensor[element]);
  if (picture_type() == kFloat16)
    return widen_half(tensor[element >> 1] >> (element & 1) * 16);
  const uint top = tensor[element >> 2] << (3 - (element & 3)) * 8;
  return picture_type() == kInt8 ? float(int(top) >> 24) : float(top >> 24);
}

struct TensorPixels : IPixels {
  float4 at(int2 position) {
    const int2 size = picture_size();
    const int channels = picture_channels();
    const int pixel = position.y * size.x + position.x;
    float4 values;
    [ForceUnroll]
    for (int c = 0; c < 4; ++c) {
      const int channel = min(c, channels - 1);
      values[c] =
          element_at(channels_are_last() ? pixel * channels + channel : channel * size.x * size.y + pixel);
    }
    return values;
  }
};

[shader("compute")]
[numthreads(32, 4, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 position = int2(thread.xy);
  if (!is_in_region(position))
    return;
  const TensorPixels source = {};
  float4 pixel = scale_and_bias(resample(source, picture_size(), position, launch.image_size));
  if (picture_channels() < 4)
    pixel.w = 1;
  write_pixel(output_image(), position, pixel, launch.output.w & 7);
}

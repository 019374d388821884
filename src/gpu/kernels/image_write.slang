// Decode, for the kernels that end in it. Their input 1 is the scale and input 2 the source of alpha.
import image_read;
import launch;
import pixel_write;
import transfer;

[vk::constant_id(1)]
const int kDecodeTransfer = 0;
[vk::constant_id(2)]
const int kAlphaChannel = 4;  // No image has that one.

[[vk::binding(2)]]
StructuredBuffer<float> decode_scale;
[[vk::binding(3)]]
StructuredBuffer<uint> alpha_words;

// For three floats a pixel, neighbouring threads may write neighbouring channels, and so whole cache lines.
bool writes_by_channel() { return launch.output.w == 3; }

void decode_and_write_channel(int2 position, int channel, float feature, float scale) {
  const ImageLayout image = output_image();
  const float value = decode_pixel( { kDecodeTransfer }, float3(feature), scale, false).x;
  output_words[image.address(position, channel) >> 1].store(
      asuint(clean(value, -kLargestFloat, kLargestFloat)));
}

void decode_and_write(int2 position, float3 features, float scale) {
  const ImageLayout image = output_image();
  const ImageLayout alpha = input_image(2);
  const Transfer transfer = { kDecodeTransfer };
  float4 pixel = float4(decode_pixel(transfer, features, scale, image.channels() == 1), 1);
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) pixel[c] = clean(pixel[c], -kLargestFloat, kLargestFloat);
  const bool copies_alpha = image.channels() == 4 && alpha.channels() > kAlphaChannel;
  if (copies_alpha)
    pixel.w = read_channel(alpha_words, alpha, position, kAlphaChannel);

  write_pixel(position, pixel, copies_alpha ? 4 : min(image.channels(), 3));
}

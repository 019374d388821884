// Decode, for the kernels that end in it. Their input 1 is the scale and input 2 the source of alpha.
import halves;
import image_read;
import launch;
import transfer;

[vk::constant_id(1)]
const int kDecodeTransfer = 0;
[vk::constant_id(2)]
const int kAlphaChannel = 4;  // No image has that one.

// Atomic because two pixels of a half image may share a word.
[[vk::binding(0)]]
RWStructuredBuffer<Atomic<uint>> output_words;
[[vk::binding(2)]]
StructuredBuffer<float> decode_scale;
[[vk::binding(3)]]
StructuredBuffer<uint> alpha_words;

void write_lone_half(int address, uint bits) {
  const uint shift = (address & 1) * 16;
  output_words[address >> 1].and(~(0xFFFF << shift));
  output_words[address >> 1].or(bits << shift);
}

void write_halves(int address, uint4 halves, int count) {
  if ((address & 1) != 0) {
    write_lone_half(address, halves.x);
    halves = halves.yzwx;
    ++address;
    --count;
  }
  if (count >= 2)
    output_words[address >> 1].store(halves.x | halves.y << 16);
  if (count == 4)
    output_words[(address >> 1) + 1].store(halves.z | halves.w << 16);
  if (count == 1)
    write_lone_half(address, halves.x);
  if (count == 3)
    write_lone_half(address + 2, halves.z);
}

// For three floats a pixel, neighbouring threads may write neighbouring channels, and so whole cache lines.
bool writes_by_channel() { return launch.output.w == 3; }

void decode_and_write_channel(int2 position, int channel, float feature, float scale) {
  const ImageLayout image = { launch.output };
  const float value = decode_pixel( { kDecodeTransfer }, float3(feature), scale, false).x;
  output_words[image.address(position, channel) >> 1].store(
      asuint(clean(value, -kLargestFloat, kLargestFloat)));
}

void decode_and_write(int2 position, float3 features, float scale) {
  const ImageLayout image = { launch.output };
  const ImageLayout alpha = { launch.inputs[2] };
  const Transfer transfer = { kDecodeTransfer };
  float4 pixel = float4(decode_pixel(transfer, features, scale, image.channels() == 1), 0);
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) pixel[c] = clean(pixel[c], -kLargestFloat, kLargestFloat);
  const bool copies_alpha = image.channels() == 4 && alpha.channels() > kAlphaChannel;
  if (copies_alpha)
    pixel.w = read_channel(alpha_words, alpha, position, kAlphaChannel);

  const int count = copies_alpha ? 4 : min(image.channels(), 3);
  const int address = image.address(position, 0);
  if (image.is_half()) {
    const uint4 halves = { narrow_to_half(pixel.x, kLargestHalf), narrow_to_half(pixel.y, kLargestHalf),
                           narrow_to_half(pixel.z, kLargestHalf), narrow_to_half(pixel.w, kLargestHalf) };
    write_halves(address, halves, count);
    return;
  }
  [ForceUnroll]
  for (int c = 0; c < 4; ++c) {
    if (c < count)
      output_words[(address >> 1) + c].store(asuint(pixel[c]));
  }
}

// Decode, as the epilogue that the convolutions' kernels import.
// Their input 1 is the exposure and input 2 the source of alpha.
import finite;
import gamut;
import halves;
import image_read;
import launch;
import launch_images;
import pixel_write;
import scale;
import transfer;

[vk::constant_id(1)]
const int kDecodeTransfer = 0;
[vk::constant_id(2)]
const int kAlphaChannel = 4;  // No image has that one.

[[vk::binding(2)]]
StructuredBuffer<float4> decode_exposure;
[[vk::binding(3)]]
StructuredBuffer<uint> alpha_words;

// A kernel may fetch this early. It leaves the amounts of desaturation in memory, to spare registers.
struct EpilogueState {
  float scale;
  bool is_desaturated;
};

EpilogueState fetch_epilogue_state() {
  const Transfer transfer = { kDecodeTransfer };
  const float4 planes = decode_exposure[0];
  return { usable(planes.x), transfer.is_desaturated() && is_needed(planes.yzw) };
}

// For three floats a pixel, neighbouring threads may write neighbouring channels, and so whole cache lines.
bool writes_by_channel(EpilogueState exposure) { return launch.output.w == 3 && !exposure.is_desaturated; }

void write_epilogue_channel(int2 position, int channel, float feature, EpilogueState exposure) {
  const ImageLayout image = output_image();
  const float value = decode_pixel( { kDecodeTransfer }, float3(feature), exposure.scale, float3(0), false).x;
  output_words[image.address(position, channel) >> 1].store(
      asuint(clean(value, -kLargestFloat, kLargestFloat)));
}

// The alpha where it is 0 or 1 over the 3x3 pixels around, and elsewhere `filtered`.
float keep_flat_alpha(int2 position, float filtered) {
  const uint own = asuint(read_channel(alpha_words, input_image(2), position, kAlphaChannel));
  // Without the sign of a zero.
  const uint wanted = own << 1 == 0 ? 0 : asuint(1.0);
  bool is_flat = true;
  [loop]
  for (int i = 0; i < 9 && is_flat; ++i) {
    const int2 neighbour = clamp(position + int2(i % 3, i / 3) - 1, 0, launch.image_size - 1);
    const uint other = asuint(read_channel(alpha_words, input_image(2), neighbour, kAlphaChannel));
    is_flat = (other << 1 == 0 ? 0 : other) == wanted;
  }
  return is_flat ? asfloat(wanted) : filtered;
}

bool copies_alpha() { return output_image().channels() == 4 && input_image(2).channels() > kAlphaChannel; }

// What a pixel's epilogue reads. A kernel may fetch this early too.
float fetch_epilogue_pixel(int2 position) {
  return copies_alpha() ? read_channel(alpha_words, input_image(2), position, kAlphaChannel) : 1;
}

void write_epilogue(int2 position, float3 blocked, EpilogueState exposure) {
  write_epilogue(position, blocked, exposure, fetch_epilogue_pixel(position));
}

void write_epilogue(int2 position, float3 blocked, EpilogueState exposure, float alpha) {
  const ImageLayout image = output_image();
  const Transfer transfer = { kDecodeTransfer };
  float3 desaturation = 0;
  if (exposure.is_desaturated)
    desaturation = decode_exposure[0].yzw;
  float4 pixel =
      float4(decode_pixel(transfer, blocked, exposure.scale, desaturation, image.channels() == 1), alpha);
  if (transfer.is_alpha())
    pixel.x = keep_flat_alpha(position, pixel.x);
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) pixel[c] = clean(pixel[c], -kLargestFloat, kLargestFloat);
  write_pixel(image, position, pixel, copies_alpha() ? 4 : min(image.channels(), 3),
              transfer.overflows_halves() ? kInfiniteHalf : kLargestHalf);
}

// Images of any format, read as whole words: some drivers misread 16-bit loads off a word's boundary.
import halves;
import launch;
import transfer;

struct ImageLayout {
  int4 fields;

  int channels() { return fields.w & 7; }
  bool is_half() { return fields.w >= 8; }
  // In units of two bytes.
  int address(int2 position, int channel) {
    return fields.x + position.x * fields.y + position.y * fields.z + (is_half() ? channel : 2 * channel);
  }
};

[ForceInline]
float read_channel(StructuredBuffer<uint> words, ImageLayout image, int2 position, int channel) {
  const int address = image.address(position, channel);
  const uint word = words[address >> 1];
  return image.is_half() ? widen_half(word >> ((address & 1) * 16)) : asfloat(word);
}

[ForceInline]
float3 read_pixel(StructuredBuffer<uint> words, ImageLayout image, int2 position, bool reads_alpha) {
  const int3 channels = reads_alpha ? int3(3) : min(int3(0, 1, 2), image.channels() - 1);
  // All three loads come before any branch on the format, so that they are in flight together.
  int3 addresses;
  uint3 loaded;
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) {
    addresses[c] = image.address(position, channels[c]);
    loaded[c] = words[addresses[c] >> 1];
  }
  if (!image.is_half())
    return asfloat(loaded);
  loaded >>= uint3(addresses & 1) * 16;
  return float3(widen_half(loaded.x), widen_half(loaded.y), widen_half(loaded.z));
}

bool is_sound(float3 pixel) { return is_finite(pixel.x) && is_finite(pixel.y) && is_finite(pixel.z); }

[ForceInline]
float3 mean_of_sound_neighbours(StructuredBuffer<uint> words, ImageLayout image, int2 position,
                                bool reads_alpha) {
  float3 sum = 0;
  float count = 0;
  [loop]
  for (int i = 0; i < 9; ++i) {
    const int2 neighbour = position + int2(i % 3 - 1, i / 3 - 1);
    if (any(neighbour < 0) || any(neighbour >= launch.image_size))
      continue;
    const float3 pixel = read_pixel(words, image, neighbour, reads_alpha);
    if (!is_sound(pixel))
      continue;
    sum += pixel / 8;  // Eight huge neighbours must not overflow.
    count += 1.0 / 8;
  }
  return count > 0 ? sum / count : float3(0);
}

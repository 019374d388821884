// Images of any format, read as whole words: some drivers misread 16-bit loads off a word's boundary.
import halves;

#ifdef TEXTURES
// In this variant of a kernel each image is in a buffer or in a texture, as its operand says.
[[vk::binding(1, 1)]]
Texture2D<float4> texture0;
[[vk::binding(2, 1)]]
Texture2D<float4> texture1;
[[vk::binding(3, 1)]]
Texture2D<float4> texture2;
[[vk::binding(4, 1)]]
Texture2D<float4> texture3;
[[vk::binding(5, 1)]]
Texture2D<float4> texture4;
[[vk::binding(6, 1)]]
Texture2D<float4> texture5;
#endif

struct ImageLayout {
  int4 fields;
  int input;  // Which of the step's inputs it is. As a constant, it picks the texture with no branch.

  int channels() { return fields.w & 7; }
  bool is_half() { return (fields.w & 8) != 0; }
#ifdef TEXTURES
  bool is_texture() { return (fields.w & 16) != 0; }
  bool has_small_floats() { return (fields.w & 32) != 0; }
  bool has_bytes() { return (fields.w & 64) != 0; }

  [ForceInline]
  float4 fetch(int2 position) {
    const int3 texel = int3(fields.xy + position, 0);
    switch (input) {
      case 0: return texture0.Load(texel);
      case 1: return texture1.Load(texel);
      case 2: return texture2.Load(texel);
      case 3: return texture3.Load(texel);
      case 4: return texture4.Load(texel);
      default: return texture5.Load(texel);
    }
  }
#endif
  // In units of two bytes.
  int address(int2 position, int channel) {
    return fields.x + position.x * fields.y + position.y * fields.z + (is_half() ? channel : 2 * channel);
  }
};

[ForceInline]
float read_channel(StructuredBuffer<uint> words, ImageLayout image, int2 position, int channel) {
#ifdef TEXTURES
  if (image.is_texture())
    return image.fetch(position)[min(channel, 3)];
#endif
  const int address = image.address(position, channel);
  const uint word = words[address >> 1];
  return image.is_half() ? widen_half(word >> ((address & 1) * 16)) : asfloat(word);
}

[ForceInline]
float3 read_pixel<Words : IArray<uint>>(Words words, ImageLayout image, int2 position, bool reads_alpha) {
#ifdef TEXTURES
  if (image.is_texture()) {
    const float4 texel = image.fetch(position);
    return reads_alpha             ? texel.www
           : image.channels() >= 3 ? texel.xyz
           : image.channels() == 2 ? texel.xyy
                                   : texel.xxx;
  }
#endif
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

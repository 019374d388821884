// The step's output image, in any format.
import halves;
import image_read;

// Atomic because two pixels of a half image may share a word.
[[vk::binding(0)]]
RWStructuredBuffer<Atomic<uint>> output_words;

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

#ifdef TEXTURES
#ifdef WGSL
// A storage texture must name its format. These match backends/gpu/webgpu/textures.h.
[[vk::binding(0, 1)]]
[format("rgba32f")]
WTexture2D<float4> output_floats;
[[vk::binding(7, 1)]]
[format("rgba16f")]
WTexture2D<float4> output_halves;
[[vk::binding(8, 1)]]
[format("rgba8")]
WTexture2D<float4> output_bytes;
[[vk::binding(9, 1)]]
[format("r32f")]
WTexture2D<float4> output_grey;

void store_texel(ImageLayout image, int2 texel, float4 pixel) {
  if (image.is_half())
    output_halves.Store(texel, pixel);
  else if (image.has_bytes())
    output_bytes.Store(texel, pixel);
  else if (image.channels() == 1)
    output_grey.Store(texel, pixel);
  else
    output_floats.Store(texel, pixel);
}
#else
[[vk::binding(0, 1)]]
[format("unknown")]
WTexture2D<float4> output_texture;

void store_texel(ImageLayout image, int2 texel, float4 pixel) { output_texture.Store(texel, pixel); }
#endif

// A device may store small floats by rounding towards zero, which darkens and tints, or let them overflow.
float4 round_for_texture(ImageLayout image, float4 pixel) {
  if (image.is_half()) {
    [ForceUnroll]
    for (int c = 0; c < 4; ++c) pixel[c] = widen_half(narrow_to_half(pixel[c], kLargestHalf));
  } else if (image.has_small_floats()) {
    const uint3 step = { 1 << 17, 1 << 17, 1 << 18 };
    const uint3 bits = asuint(clamp(pixel.xyz, 0, float3(65024, 65024, 64512)));
    pixel.xyz = asfloat((bits + step / 2) & ~(step - 1));
  }
  return pixel;
}
#endif

// The first `count` channels. A texel cannot be written in part, and gets all four.
// In a buffer of halves, a colour that is too large gives the bits `overflow`.
void write_pixel(ImageLayout image, int2 position, float4 pixel, int count, uint overflow = kLargestHalf) {
#ifdef TEXTURES
  if (image.is_texture()) {
    store_texel(image, image.fields.xy + position, round_for_texture(image, pixel));
    return;
  }
#endif
  const int address = image.address(position, 0);
  if (image.is_half()) {
    const uint4 halves = { narrow_to_half(pixel.x, overflow), narrow_to_half(pixel.y, overflow),
                           narrow_to_half(pixel.z, overflow), narrow_to_half(pixel.w, kLargestHalf) };
    write_halves(address, halves, count);
    return;
  }
  [ForceUnroll]
  for (int c = 0; c < 4; ++c) {
    if (c < count)
      output_words[(address >> 1) + c].store(asuint(pixel[c]));
  }
}

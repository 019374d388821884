// A thread makes one word of the tensor, which may hold parts of several pixels or planes.
import finite;
import halves;
import image_read;
import launch;
import launch_images;
import picture;

[[vk::binding(0)]]
RWStructuredBuffer<uint> tensor;
[[vk::binding(1)]]
StructuredBuffer<uint> words;

struct ImagePixels : IPixels {
  float4 at(int2 position) {
    const ImageLayout image = input_image(0);
    return float4(read_pixel(words, image, position, false),
                  image.channels() == 4 ? read_channel(words, image, position, 3) : 1);
  }
};

uint element_bits(int element) {
  const int2 size = picture_size();
  const int area = size.x * size.y;
  const int pixel = channels_are_last() ? element / picture_channels() : element % area;
  const int channel = channels_are_last() ? element % picture_channels() : element / area;
  const ImagePixels source = {};
  const float value = scale_and_bias(
      resample(source, launch.image_size, int2(pixel % size.x, pixel / size.x), size))[channel];
  if (picture_type() == kFloat32)
    return asuint(must_be_positive() && !(is_finite(value) && value > 0) ? 1 : value);
  if (picture_type() == kFloat16)
    return narrow_to_half(value, kLargestHalf);
  const float lowest = picture_type() == kInt8 ? -128 : 0;
  return uint(int(round_to_even(clean(value, lowest, lowest + 255)).x)) & 0xFF;
}

[shader("compute")]
[numthreads(128, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  const int word = int((group.y << 12 | group.x) * 128 + index);
  const int count = elements_a_word();
  const int left = picture_size().x * picture_size().y * picture_channels() - word * count;
  if (left <= 0)
    return;
  uint bits = 0;
  [loop]
  for (int i = 0; i < min(count, left); ++i) bits |= element_bits(word * count + i) << (i * 32 / count);
  tensor[word] = bits;
}

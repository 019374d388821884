// A pixel of a job's image as Encode reads it, before the transfer curve.
import image_read;
import repair;
import temporal;

[ForceInline]
float3 read_noisy(StructuredBuffer<uint> words, int input, int2 pixel, float low) {
  float3 value = read_pixel(words, input_image(input), pixel, false);
  if (kRepairs != 0 && is_suspect(value))
    repair(words, input_image(input), launch.size, pixel, false, value);
  return bounded(value, low);
}

[ForceInline]
float3 read_noisy_color(StructuredBuffer<uint> words, int2 pixel) {
  return read_noisy(words, 1, pixel, kRepairs != 0 ? -kLargestColor : 0);
}

// A tensor that is shaped like an image, for the kernels between the two. gpu/conversions.cpp packs this.
import launch;

// mf::ElementType.
static const int kFloat32 = 0;
static const int kFloat16 = 1;
static const int kInt8 = 2;

int2 picture_size() { return launch.inputs[3].xy; }
int picture_channels() { return launch.inputs[3].z; }
int picture_type() { return launch.inputs[3].w & 7; }
bool channels_are_last() { return (launch.inputs[3].w & 8) != 0; }
bool must_be_positive() { return (launch.inputs[3].w & 16) != 0; }
int elements_a_word() { return picture_type() == kFloat32 ? 1 : picture_type() == kFloat16 ? 2 : 4; }

float4 scale_and_bias(float4 pixel) { return pixel * asfloat(launch.inputs[1]) + asfloat(launch.inputs[2]); }

interface IPixels {
  float4 at(int2 position);
}

// Bounds a thread's work. Only an axis that shrinks over 64 times has more, and then skips pixels evenly.
static const int kMostTaps = 128;

// A tent filter with pixel centres aligned, as Pillow's: bilinear, and wider where the picture shrinks, so
// that it does not alias. Taps beyond the source are dropped.
[ForceInline]
float4 resample<Pixels : IPixels>(Pixels source, int2 source_size, int2 position, int2 size) {
  if (all(source_size == size))
    return source.at(position);
  const float2 ratio = float2(source_size) / float2(size);
  const float2 centre = (float2(position) + 0.5) * ratio;
  const float2 reach = max(ratio, 1);
  const int2 first = max(int2(centre - reach + 0.5), 0);
  const int2 end = min(int2(centre + reach + 0.5), source_size);
  const int2 stride = (end - first + kMostTaps - 1) / kMostTaps;
  float4 sum = 0;
  float total = 0;
  [loop]
  for (int y = first.y; y < end.y; y += stride.y) {
    [loop]
    for (int x = first.x; x < end.x; x += stride.x) {
      const float2 shares = 1 - abs(float2(x, y) + 0.5 - centre) / reach;
      sum += shares.x * shares.y * source.at(int2(x, y));
      total += shares.x * shares.y;
    }
  }
  return sum / total;
}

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

// Bounds a thread's work. A picture that shrinks over 64 times each way has more taps, of which this many are
// sampled. They follow the R2 sequence, since a regular grid would alias with stripes.
static const int kMostTaps = 16384;
static const uint2 kSampleStep = uint2(3242174889, 2447445414);  // 2^32 over powers of the plastic number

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
  const int2 taps = min(int2(centre + reach + 0.5), source_size) - first;
  const bool samples = taps.x * taps.y > kMostTaps;
  float4 sum = 0;
  float total = 0;
  int2 tap = 0;
  [loop]
  for (int i = 1; i <= min(taps.x * taps.y, kMostTaps); ++i) {
    if (samples)
      tap = int2(float2((uint(i) * kSampleStep) >> 16) / 65536 * float2(taps));
    const float2 shares = 1 - abs(float2(first + tap) + 0.5 - centre) / reach;
    sum += shares.x * shares.y * source.at(first + tap);
    total += shares.x * shares.y;
    tap = tap.x + 1 < taps.x ? int2(tap.x + 1, tap.y) : int2(0, tap.y + 1);
  }
  return sum / total;
}

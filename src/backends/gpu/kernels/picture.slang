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

// Bilinear, with pixel centres aligned and the edges repeated.
[ForceInline]
float4 resample<Pixels : IPixels>(Pixels source, int2 source_size, int2 position, int2 size) {
  if (all(source_size == size))
    return source.at(position);
  const float2 centre = max((float2(position) + 0.5) * float2(source_size) / float2(size) - 0.5, 0);
  const int2 low = min(int2(centre), source_size - 1);
  const int2 high = min(low + 1, source_size - 1);
  const float2 share = centre - float2(low);
  return lerp(lerp(source.at(low), source.at(int2(high.x, low.y)), share.x),
              lerp(source.at(int2(low.x, high.y)), source.at(high), share.x), share.y);
}

// work::RoiAlign. A thread pools four channels of a bin. ir/box_samples.h explains the places. Compile with
// -fp-mode precise.
import elements;
import functions;
import output;

// The quads are an offset and strides.
struct Parameters {
  int4 source;
  int4 source_extents;
  int4 boxes;
  int4 images;
  int4 output;
  int count;
  int height;
  int width;
  int samples;
  float scale;
};
#include "declare_launch.slang"

[[vk::binding(1)]]
ByteAddressBuffer source;
[[vk::binding(2)]]
ByteAddressBuffer boxes;
[[vk::binding(3)]]
ByteAddressBuffer images;

[vk::constant_id(3)]
const int kIsRagged = 0;
[vk::constant_id(7)]
const int kTakesMaximum = 0;
[vk::constant_id(8)]
const int kHasHalfPixels = 0;

static const int kThreads = 256;
static const float kMaxSampledExtent = 16777216;

// A bin's samples, across and down. Those outside [first, end) miss the map.
struct Grid {
  float2 origin;
  float2 step;
  int2 count;
  int2 first;
  int2 end;
};

float2 quotient(float2 a, float2 b) { return divide(a.xyxy, b.xyxy).xy; }

Grid grid_of(float4 sides, int2 bin) {
  const float2 bins = float2(launch.width, launch.height);
  const int2 extents = launch.source_extents.zy;
  const float4 box = sides - (kHasHalfPixels != 0 ? 0.5 : 0.0);
  const float2 size = kHasHalfPixels != 0 ? box.zw - box.xy : max(box.zw - box.xy, 1);
  const float2 bin_size = quotient(size, bins);
  const float2 count = launch.samples != 0 ? float2(launch.samples) : max(ceil(bin_size), 0);
  Grid grid = { box.xy + float2(bin) * bin_size, quotient(bin_size, max(count, 1)), int2(count), int2(0),
                int2(count) };
  const bool2 is_long = (count > 2) & (launch.samples == 0);
  const float2 step = select(is_long, grid.step, 1.0);
  grid.first = select(is_long, int2(clamp((-1 - grid.origin) / step - 2, 0, count)), 0);
  const int2 end = int2(clamp((float2(extents) - grid.origin) / step + 2, 0, count));
  grid.end = select(is_long, min(end, grid.first + 2 * extents + 8), grid.count);
  return grid;
}

float4 combine(float4 total, float4 term) {
  if (kTakesMaximum == 0)
    return total + term;
  return select(is_nan(term) | (term > total), term, total);
}

float4 pool(Grid grid, Run channels) {
  const int2 last = launch.source_extents.zy - 1;
  const int2 strides = launch.source.wz;
  float4 total = kTakesMaximum != 0 ? minus_infinity() : 0;
  bool misses = any(grid.end - grid.first < grid.count);
  [loop]
  for (int y = grid.first.y; y < grid.end.y; ++y) {
    [loop]
    for (int x = grid.first.x; x < grid.end.x; ++x) {
      const float2 place = grid.origin + (float2(x, y) + 0.5) * grid.step;
      if (any((place < -1) | (place > float2(last + 1)))) {
        misses = true;
        continue;
      }
      const float2 inside = clamp(place, 0, float2(last));
      const int2 low = int2(inside);
      const float2 share = inside - float2(low);
      [ForceUnroll]
      for (int corner = 0; corner < 4; ++corner) {
        const int2 side = int2(corner & 1, corner >> 1);
        const int2 offset = min(low + side, last) * strides;
        const float2 weight = select(side != 0, share, 1 - share);
        const Run run = { channels.first + offset.x + offset.y, 1, channels.count };
        total = combine(total, weight.y * weight.x * load_floats(source, 1, run));
      }
    }
  }
  if (kTakesMaximum != 0)
    return misses ? combine(total, 0) : total;
  return total / (float(grid.count.x) * float(grid.count.y));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  if (number >= uint(launch.count))
    return;
  const uint quads = uint(launch.source_extents.w + 3) / 4;
  const uint bins = uint(launch.height * launch.width);
  const int channel = int(number % quads) * 4;
  const int bin = int(number / quads % bins);
  const int box = int(number / quads / bins);
  const int count = kIsRagged != 0 ? min(4, launch.source_extents.w - channel) : 4;

  const float4 sides =
      load_floats(boxes, 2, { launch.boxes.x + box * launch.boxes.y, launch.boxes.z, 4 }) * launch.scale;
  const Bits image = extended(load(images, 3, { launch.images.x + box * launch.images.y, 0, 1 }), type_of(3));
  const bool exists = (image.high.x == 0) & (image.low.x < uint(launch.source_extents.x));
  float4 result = 0;
  if (exists & all(is_finite(sides) & (abs(sides) <= kMaxSampledExtent))) {
    const Grid grid = grid_of(sides, int2(bin % launch.width, bin / launch.width));
    if (all(grid.count > 0))
      result = pool(grid, { launch.source.x + int(image.low.x) * launch.source.y + channel, 1, count });
  }
  const int4 place = launch.output * int4(1, box, bin, channel);
  store_floats( { place.x + place.y + place.z + place.w, launch.output.w, count }, result);
}

// work::DeformedWindows. A thread samples four channels at one tap.
import elements;
import output;

// The quads are an offset, and the strides of the first three axes.
struct Parameters {
  int4 source;
  int4 offsets;
  int4 mask;
  int4 output;
  int offsets_x_stride;
  int mask_x_stride;
  int tap_stride;
  int count;
  int height;
  int width;
  int source_height;
  int source_width;
  int taps;
  int taps_across;
  int groups;
  int group_channels;
  int top;
  int left;
};
#include "declare_launch.slang"

[[vk::binding(1)]]
ByteAddressBuffer source;
[[vk::binding(2)]]
ByteAddressBuffer offsets;
[[vk::binding(3)]]
ByteAddressBuffer mask;

[vk::constant_id(3)]
const int kIsRagged = 0;
[vk::constant_id(5)]
const int kInputCount = 2;
[vk::constant_id(12)]
const int kStrideY = 1;
[vk::constant_id(13)]
const int kStrideX = 1;
[vk::constant_id(14)]
const int kDilationY = 1;
[vk::constant_id(15)]
const int kDilationX = 1;

static const int kThreads = 256;

// Takes the innermost coordinate out of `number`.
int take(inout uint number, int extent) {
  const int coordinate = int(number % uint(extent));
  number /= uint(extent);
  return coordinate;
}

int offset_of(int4 placement, int first, int second, int third) {
  return placement.x + first * placement.y + second * placement.z + third * placement.w;
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 workgroup: SV_GroupID, uint thread: SV_GroupIndex) {
  uint number = group_number(workgroup) * kThreads + thread;
  if (number >= uint(launch.count))
    return;
  const int within = 4 * take(number, (launch.group_channels + 3) / 4);
  const int group = take(number, launch.groups);
  const int tap = take(number, launch.taps);
  const int x = take(number, launch.width);
  const int y = take(number, launch.height);
  const int image = int(number);
  const int channel = group * launch.group_channels + within;
  const int count = kIsRagged != 0 ? min(4, launch.group_channels - within) : 4;
  const int point = group * launch.taps + tap;

  const int first_offset = offset_of(launch.offsets, image, 2 * point, y) + x * launch.offsets_x_stride;
  const float4 moves = load_floats(offsets, 2, { first_offset, launch.offsets.z, 2 });
  const float2 place = float2(y * kStrideY - launch.top + tap / launch.taps_across * kDilationY,
                              x * kStrideX - launch.left + tap % launch.taps_across * kDilationX) +
                       moves.xy;
  const int2 extents = int2(launch.source_height, launch.source_width);
  float4 total = 0;
  if (all(is_finite(moves).xy & (place > -1) & (place < float2(extents)))) {
    const float2 low = floor(place);
    [ForceUnroll]
    for (int corner = 0; corner < 4; ++corner) {
      const int2 side = int2(corner >> 1, corner & 1);
      const int2 pixel = int2(low) + side;
      const int2 inside = clamp(pixel, 0, extents - 1);
      const float2 weight = select(side != 0, place - low, 1 - (place - low));
      const float4 value =
          load_floats(source, 1, { offset_of(launch.source, image, inside.x, inside.y) + channel, 1, count });
      total += weight.x * weight.y * (all(pixel == inside) ? value : float4(0));
    }
  }
  if (kInputCount > 2)
    total *=
        load_floats(mask, 3, { offset_of(launch.mask, image, point, y) + x * launch.mask_x_stride, 0, 1 }).x;
  store_floats( { offset_of(launch.output, image, y, x) + tap * launch.tap_stride + channel, 1, count },
                total);
}

// A convolution whose groups are too narrow for a product. A thread sums four channels of kPixels pixels side
// by side. Here the launch's columns are all the output's channels, and integer weights are whole words.
import conv_operands;
import elements;
import words;

#include "unrolled.slang"

[vk::constant_id(8)]
const int kPixels = 4;
[vk::constant_id(9)]
const int kGroupColumns = 1;
// When not 0, the taps across are known here, and neighbouring pixels share their loads.
[vk::constant_id(10)]
const int kKnownWidth = 0;
// When not 0, the rows of taps are known too, each group has one input channel, and all the loads overlap.
[vk::constant_id(11)]
const int kKnownHeight = 0;

static const int kThreads = 128;
static const int kMostPixels = 4;
static const int kMostKnownTaps = 7;

static Sums sums[kMostPixels];

// What is loaded outside the source is thrown away. Without a branch, equal loads can be merged.
Sums load_pixel(Row row, int2 offset, int4 channels, int count) {
  const Tap tap = { offset, 0 };
  const int place = tap.is_inside(row) ? tap.place(row) : launch.source.x;
  // The source counts as aligned only where each channel has its own group.
  Bits bits;
  if (is_aligned(1) & (count == 4))
    bits = load_aligned(source, type_of(1), place + channels.x);
  else
    bits = gather(source, type_of(1), place + channels);
#ifdef QUANTIZED
  return int4(extended( { tap.is_inside(row) ? bits.low : uint4(padding_word()), uint4(0) }, type_of(1)).low);
#else
  return tap.is_inside(row) ? narrow_to_floats(bits, type_of(1)) : float4(0);
#endif
}

void add_tap(Row row, int x, int y, int4 channels, int count, int weight) {
  const Sums factors = Sums(stored_weights(weight + x * column_quads()));
  FOR_UNROLLED(p, kPixels, kMostPixels) {
    sums[p] +=
        factors * load_pixel(row, int2(x * kDilationX + p * kStrideX, y * kDilationY), channels, count);
  }
}

void add_row(Row row, int channel, int y, Run run, int quad) {
  const int4 channels = run.indices() / kGroupColumns * (kKnownHeight != 0 ? 1 : launch.channels) + channel;
  const int weight = (channel * kHeight + y) * kWidth * column_quads() + quad;
  FOR_UNROLLED(tap, kKnownWidth, kMostKnownTaps) add_tap(row, tap, y, channels, run.count, weight);
  if (kKnownWidth != 0)
    return;
  [loop]
  for (int tap = 0; tap < kWidth; ++tap) add_tap(row, tap, y, channels, run.count, weight);
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint number = group_number(group) * kThreads + thread;
  const int quad = int(number % uint(column_quads()));
  const uint strip = number / uint(column_quads());
  const uint strips = uint((launch.size.x + kPixels - 1) / kPixels);
  const int x = int(strip % strips) * kPixels;
  const uint line = strip / strips;
  const int first_row = int(line) * launch.size.x + x;
  if (line * uint(launch.size.x) >= uint(launch.rows))
    return;
  const uint image = line / uint(launch.size.y);
  const Row row = window_at(int3(x, int(line) - int(image) * launch.size.y, int(image)), 0);
  const Run run = columns_at(0, 0, quad);
  const Columns columns = load_columns(0, quad);
  FOR_UNROLLED(p, kPixels, kMostPixels) sums[p] = Sums(0);
  FOR_UNROLLED(y, kKnownHeight, kMostKnownTaps) add_row(row, 0, y, run, quad);
  if (kKnownHeight == 0) {
    [loop]
    for (int channel = 0; channel < launch.channels; ++channel) {
      for (int y = 0; y < kHeight; ++y) add_row(row, channel, y, run, quad);
    }
  }
  FOR_UNROLLED(p, kPixels, kMostPixels) {
    if (x + p < launch.size.x)
      finish(0, first_row + p, quad, sums[p], columns, load_residual(0, first_row + p, quad));
  }
}

// Stores a subgroup's sums in the blocked layout, after any pooling and ReLU.
import conv_shape;
import finite;
import launch;
import matrix_tile;

// Pairs of halves; see gpu::AddressList.
uint* output_pixel(int2 position, int block) {
  const Window window = output_window();
  return pointer<uint>(launch.inputs[2].zw) +
         (block * window.plane_pitch + window.pixel(position)) * kPixelPairs;
}

// A non-finite input spoils every channel of a pixel, and a non-finite weight every pixel of a channel. So
// one channel and one pixel of a lane's sums tell whether any of them is spoilt.
[ForceInline]
bool has_non_finite_sums() {
  float total = 0.0;
  [unroll]
  for (int i = 0; i < kRows * kSpans * kLanePixels; ++i)
    total += sums[own_outputs().at(0, i / kLanePixels, 0)][i % kLanePixels];
  [unroll]
  for (int i = 1; i < kTileBlocks * kLaneOutputs; ++i)
    total += sums[i / kLaneOutputs][i % kLaneOutputs * kLanePixels];
  return !is_finite(total);
}

half2 larger(half2 a, half2 b, bool keeps_nan) {
  return keeps_nan ? select(isnan(a) | (a > b), a, b) : max(a, b);
}

// The finished pair of channels, for a row and a pixel that count after pooling.
[ForceInline]
uint result_pair(int row, int span, int block, int pair, int pixel, bool keeps_nan) {
  half2 value = channel_pair(own_outputs().at(row << kPool, span, block), pair, pixel);
  [unroll]
  for (int i = 1; i < 2 * kLanePixels * kPool; ++i)
    value =
        larger(value, channel_pair(own_outputs().at(2 * row + i % 2, span, block), pair, i / 2), keeps_nan);
  if (kPool != 0 && kLanePixels == 1)
    value = larger(value, bit_cast<half2>(WaveShuffle(bit_cast<uint>(value), lane.index ^ 1)), keeps_nan);
  return bit_cast<uint>(kRelu != 0 ? rectified(value, keeps_nan) : value);
}

// The bits of a pair that belong to real channels.
uint real_bits(int block, int pair) {
  const int left = (output_blocks() - block) * kBlock - kSpareChannels - lane.output_channel - 2 * pair;
  return (kSpareChannels == 0) | (left > 1) ? 0xFFFFFFFFu : left == 1 ? 0xFFFFu : 0u;
}

[ForceInline]
void write_sums(int2 position, Spacing spacing, int4 bounds, int first_block, bool is_usual) {
  const bool keeps_nan = !is_usual && kKeepsNan != 0;
  const Window window = output_window();
  const int2 first = (position + int2(lane.output_column * spacing.step.x, 0)) >> kPool;
  const int pixels = kPool != 0 ? 1 : kLanePixels;
  const bool stores = kPool == 0 || lane.output_column % 2 == 0;
  uint* corner = output_pixel(first, first_block) + lane.output_channel / 2;
  [unroll]
  for (int block = 0; block < kTileBlocks; ++block) {
    if (block > 0 && first_block + block >= output_blocks())
      break;
    [unroll]
    for (int row = 0; row < kRows >> kPool; ++row) {
      uint* target =
          corner + (block * window.plane_pitch + row * spacing.step.y * window.row_pitch) * kPixelPairs;
      [unroll]
      for (int i = 0; i < kSpans * pixels; ++i) {
        const int x = i / pixels * (spacing.span >> kPool) + i % pixels * spacing.step.x;
        const int2 own = first + int2(x, row * spacing.step.y);
        [unroll]
        for (int pair = 0; pair < kLaneOutputs / 2; ++pair) {
          const uint value = result_pair(row, i / pixels, block, pair, i % pixels, keeps_nan) &
                             (keeps_nan ? real_bits(first_block + block, pair) : 0xFFFFFFFFu);
          if (stores & (is_usual | all(uint2(own - bounds.xy) < uint2(bounds.zw - bounds.xy))))
            target[x * kPixelPairs + pair] = value;
        }
      }
    }
  }
}

// `position` is of the subgroup's first sum, and `bounds` the pixels that it may write. No other
// instruction runs beside a product, so a usual tile, which is whole and finite, has a path with no guards.
// Lanes that pool with a neighbour must not part ways.
[ForceInline]
void write_blocked(int2 position, Spacing spacing, int4 bounds, int first_block) {
  const int2 last = { position.x + (kColumns - 1) * spacing.step.x + (kSpans - 1) * spacing.span,
                      position.y + (kRows - 1) * spacing.step.y };
  const bool may_be_spoilt = kKeepsNan != 0 && ((kPool != 0 && kLanePixels == 1) || has_non_finite_sums());
  if (all(position >> kPool >= bounds.xy) & all(last >> kPool < bounds.zw) & !may_be_spoilt)
    write_sums(position, spacing, bounds, first_block, true);
  else
    write_sums(position, spacing, bounds, first_block, false);
}

void clear_border(int first_block, int thread, int threads) {
  [loop]
  for (int index = thread; index < border_length(); index += threads) {
    int2 position;
    if (!border_pixel(index, position))
      continue;
    [loop]
    for (int block = first_block; block < min(first_block + kTileBlocks, output_blocks()); ++block) {
      [ForceUnroll]
      for (int i = 0; i < kBlock / 8; ++i)
        storeAligned<16>((uint4*)output_pixel(position, block) + i, uint4(0));
    }
  }
}

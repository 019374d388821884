// A coarse source in nine products for each 2x2 outputs, where their four phases would take sixteen.
//
// Along an axis, an odd output and the even one after it see the same two coarse pixels, c and c + d. With
// the taps u, v and w, the first is (u + v + w) c + w d, and the second is v d more. A subgroup's rows are
// such pairs, and so are its two spans.
import conv_shape;
import launch;
import matrix_tile;

Spacing pair_spacing() { return { int2(2, 1), 1 }; }

// The weights are u + v + w, w and v down, by the same across.
[ForceInline]
void add_pair_block(inout uint4* next_weights, BlockedPixels source) {
  // The corners and their differences: none, across, down, and both.
  PixelMatrix pixels[4 * (kRows / 2 + 1)];
  [unroll]
  for (int row = 0; row <= kRows / 2; ++row) {
    pixels[4 * row] = source.load(row, 0, 0, 1);
    pixels[4 * row + 1] = source.load(row, 0, 1, 1) - pixels[4 * row];
  }
  [unroll]
  for (int i = 0; i < kRows; ++i)
    pixels[i / 2 * 4 + 2 + i % 2] = pixels[i / 2 * 4 + 4 + i % 2] - pixels[i / 2 * 4 + i % 2];
  [unroll]
  for (int i = 0; i < 9 * kTileBlocks; ++i) {
    const int2 term = { i / kTileBlocks % 3, i / kTileBlocks / 3 };
    const WeightMatrix tap = load_weights(next_weights + i * matrix_words());
    [unroll]
    for (int row = 0; row < kRows / 2; ++row) {
      const int sum = own_outputs().at(2 * row + term.y / 2, term.x / 2, i % kTileBlocks);
      sums[sum] = multiply_add(tap, pixels[4 * row + 2 * min(term.y, 1) + min(term.x, 1)], sums[sum]);
    }
  }
  next_weights = next_weights + 9 * kTileBlocks * matrix_words();
}

// Comes first, when the sums hold their biases. `position` is of the lane's first output.
[ForceInline]
void add_paired_source(inout uint4* next_weights, uint2* source, Window window, int2 position) {
  [unroll]
  for (int i = 0; i < 2 * kRows * kTileBlocks; ++i) {
    if (i % 4 != 0)
      sums[own_outputs().at(i / 2 % kRows, i % 2, i / 2 / kRows)] = SumMatrix(Sum(0));
  }
  source = source + window.pixel(coarse_corner(position)) * kPixelQuads + lane.input_channel / 4;
  [unroll]
  for (int block = 0; block < kCoarseBlocks; ++block) {
    add_pair_block(next_weights, BlockedPixels(source, window.row_pitch));
    source = source + window.plane_pitch * kPixelQuads;
  }
  [loop]
  for (int block = 0; block < (kCoarseBlocks == 0 ? coarse_blocks() : 0); ++block) {
    add_pair_block(next_weights, BlockedPixels(source, window.row_pitch));
    source = source + window.plane_pitch * kPixelQuads;
  }
  [unroll]
  for (int i = 0; i < kRows / 2 * kTileBlocks; ++i) {
    const int row = i / kTileBlocks * 2;
    const int4 at = { own_outputs().at(row, 0, i % kTileBlocks), own_outputs().at(row, 1, i % kTileBlocks),
                      own_outputs().at(row + 1, 0, i % kTileBlocks),
                      own_outputs().at(row + 1, 1, i % kTileBlocks) };
    sums[at.y] = sums[at.y] + sums[at.x];
    sums[at.w] = sums[at.w] + sums[at.z] + sums[at.y];
    sums[at.z] = sums[at.z] + sums[at.x];
  }
}

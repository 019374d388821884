// A subgroup's sums of a 3x3 convolution: kRows x kSpans matrices of pixels, times a few blocks of output
// channels.
//
// Each lane loads its own share of each matrix straight into registers, with wide loads and no barrier. That
// works because the host has probed where a lane's elements lie, and has ordered the weights so that they are
// neighbouring channels.
import conv_shape;
import launch;
__exported import matrix;

[vk::constant_id(13)]
const int kLanes = 32;
// What a lane holds of each matrix.
[vk::constant_id(14)]
const int kLaneWeights = 8;
[vk::constant_id(15)]
const int kLaneInputs = 4;
[vk::constant_id(16)]
const int kLaneOutputs = 2;  // Channels, for each of...
[vk::constant_id(17)]
const int kLanePixels = 2;  // ...this many neighbouring pixels.
// The first pixel and channel that a lane holds, as a byte each; see MatrixLayout::LaneRule.
[vk::constant_id(8)]
const int kLaneMasks = 0;
[vk::constant_id(9)]
const int kLaneShifts = 0;

[vk::constant_id(18)]
const int kRows = 8;
[vk::constant_id(19)]
const int kSpans = 1;
[vk::constant_id(20)]
const int kTileBlocks = 4;
// The output blocks of ConvStep::leader, or 0.
[vk::constant_id(21)]
const int kLeaderBlocks = 0;
// When not 0, the fine source is narrow, and has this many channels a pixel.
[vk::constant_id(22)]
const int kNarrowChannels = 0;
// When not 0, the sources' blocks are known here, and the loops over them unroll.
[vk::constant_id(6)]
const int kCoarseBlocks = 0;
[vk::constant_id(7)]
const int kFineBlocks = 0;

static const int kPixelQuads = kBlock / 4;
static const int kPixelPairs = kBlock / 2;

struct Lane {
  int index;
  int input_column;
  int input_channel;
  int output_column;
  int output_channel;
};

static Lane lane;
static SumMatrix sums[kRows * kSpans * (kTileBlocks + kLeaderBlocks)];

int lane_coordinate(int index, int which) {
  return (index & (kLaneMasks >> (8 * which))) << 4 >> ((kLaneShifts >> (8 * which)) & 0xFF);
}

void find_lane() {
  const int index = int(WaveGetLaneIndex()) & (kLanes - 1);
  lane = { index, lane_coordinate(index, 0), lane_coordinate(index, 1), lane_coordinate(index, 2),
           lane_coordinate(index, 3) };
}

void keep_loads_below() {
  spirv_asm { OpControlBarrier Subgroup Subgroup AcquireRelease | WorkgroupMemory; };
}

int matrix_words() { return kLanes * kLaneWeights / 8; }

// The blocks of `sums` that belong to one convolution.
struct Outputs {
  int first;
  int count;

  int at(int row, int span, int block) {
    return (row * kSpans + span) * (kTileBlocks + kLeaderBlocks) + first + block;
  }
};

Outputs own_outputs() { return { 0, kTileBlocks }; }
Outputs leader_outputs() { return { kTileBlocks, kLeaderBlocks }; }

// How far apart the outputs lie that neighbouring columns and rows of sums hold, and neighbouring spans.
struct Spacing {
  int2 step;
  int span;
};

Spacing even_spacing(int step) { return { int2(step), kColumns * step }; }

int group_width() { return kThreads / kLanes * kColumns; }

// One block of a source, from the pixel under a lane's first tap. Outputs lie `step` pixels apart.
interface IPixels {
  PixelMatrix load(int row, int column, int tap, int step);
}

struct BlockedPixels : IPixels {
  uint2* first;
  int row_pitch;

  [ForceInline]
  PixelMatrix load(int row, int column, int tap, int step) {
    // The two forms lead NVIDIA's driver to different schedules, each a few percent better where it is used.
    uint2* source = kUpsample != 0 ? first + row * (row_pitch * kPixelQuads) + (column + tap) * kPixelQuads
                                   : first + (row * row_pitch + column + tap) * kPixelQuads;
    PixelMatrix result = PixelMatrix(0.0h);
    // In lavapipe's layout a lane holds one channel of every pixel, and has to gather.
    [unroll]
    for (int i = 0; i < (kLaneInputs == 1 ? kColumns : 0); ++i)
      result[i] = ((half*)source)[i * step * kBlock + lane.input_channel % 4];
    [unroll]
    for (int part = 0; part < kLaneInputs / 4; ++part) {
      const uint2 words = loadAligned<8>(source + part);
      [ForceUnroll]
      for (int i = 0; i < 4; ++i) result[4 * part + i] = bit_cast<half2>(words[i / 2])[i % 2];
    }
    return result;
  }
};

// The three pixels under a row of taps are one run of channels, which fills fewer than three matrices. Lanes
// take its pairs in turn; see run_position in backends/gpu/matrix_weights.cpp. Past its end they repeat the
// last, whose weights there are 0.
struct NarrowPixels : IPixels {
  uint* first;
  int row_pitch;

  [ForceInline]
  PixelMatrix load(int row, int column, int tap, int step) {
    const int offset = row * (row_pitch * (kNarrowChannels / 2));
    const int skipped = column * (kNarrowChannels / 2);
    PixelMatrix result = PixelMatrix(0.0h);
    [unroll]
    for (int i = 0; i < (kLaneInputs == 1 ? kColumns : 0); ++i) {
      const int channel = min(tap * kBlock + lane.input_channel, 3 * kNarrowChannels - 1);
      result[i] = ((half*)(first + offset + skipped))[i * step * kNarrowChannels + channel];
    }
    [unroll]
    for (int part = 0; part < kLaneInputs / 2; ++part) {
      const int lanes = kBlock / kLaneInputs;
      const int pair = tap * kPixelPairs + part * lanes;
      const int left = 3 * kNarrowChannels / 2 - pair;
      const int own = lane.input_channel / kLaneInputs;
      // A pair that no lane needs is 0, and one that only some need has an address of its own.
      half2 channels = 0.0h;
      if (left > 0)
        channels =
            bit_cast<half2>(*(first + (left < lanes ? min(own, left - 1) : own) + offset + (skipped + pair)));
      result[2 * part] = channels.x;
      result[2 * part + 1] = channels.y;
    }
    return result;
  }
};

int narrow_taps() { return (3 * kNarrowChannels + kBlock - 1) / kBlock; }

[ForceInline]
WeightMatrix load_weights(uint4* source) {
  WeightMatrix result = WeightMatrix(0.0h);
  [unroll]
  for (int part = 0; part < kLaneWeights / 8; ++part) {
    const uint4 stored = loadAligned<16>(source + part * kLanes);
    // See element_at in backends/gpu/matrix_weights.cpp.
    const uint4 words = kLanePixels == 2 ? stored.xzyw : stored;
    [ForceUnroll]
    for (int i = 0; i < 8; ++i) result[8 * part + i] = bit_cast<half2>(words[i / 2])[i % 2];
  }
  return result;
}

// A column of pixel matrices is loaded once for all the taps above one another.
[ForceInline]
void add_block<Pixels : IPixels>(Outputs outputs, inout uint4* next_weights, Pixels source, int2 taps,
                                 Spacing spacing) {
  const int step = spacing.step.y;
  PixelMatrix pixels[(2 * kRows + 1) * kSpans];
  [unroll]
  for (int kx = 0; kx < taps.x; ++kx) {
    // NVIDIA's driver would otherwise load so far ahead that half as many workgroups fit.
    if (kLeaderBlocks != 0)
      keep_loads_below();
    [unroll]
    for (int i = 0; i < ((kRows - 1) * step + taps.y) * kSpans; ++i)
      pixels[i] = source.load(i / kSpans, i % kSpans * spacing.span, kx, spacing.step.x);
    [unroll]
    for (int i = 0; i < taps.y * outputs.count; ++i) {
      const WeightMatrix tap =
          load_weights(next_weights + (kx * taps.y * outputs.count + i) * matrix_words());
      [unroll]
      for (int j = 0; j < kRows * kSpans; ++j) {
        const int sum = outputs.at(j / kSpans, j % kSpans, i % outputs.count);
        sums[sum] = multiply_add(tap, pixels[(j / kSpans * step + i / outputs.count) * kSpans + j % kSpans],
                                 sums[sum]);
      }
    }
  }
  next_weights = next_weights + taps.x * taps.y * outputs.count * matrix_words();
}

// Unrolled, the loads for one block can start while the block before is being multiplied.
[ForceInline]
void add_source(Outputs outputs, inout uint4* next_weights, uint2* source, Window window, int known_blocks,
                int blocks, int2 corner, int2 taps, Spacing spacing) {
  source = source + window.pixel(corner) * kPixelQuads + lane.input_channel / 4;
  [unroll]
  for (int block = 0; block < known_blocks; ++block) {
    add_block(outputs, next_weights, BlockedPixels(source, window.row_pitch), taps, spacing);
    source = source + window.plane_pitch * kPixelQuads;
  }
  if (known_blocks != 0)
    return;
  [loop]
  for (int block = 0; block < blocks; ++block) {
    add_block(outputs, next_weights, BlockedPixels(source, window.row_pitch), taps, spacing);
    source = source + window.plane_pitch * kPixelQuads;
  }
}

// `position` is of the lane's first output.
[ForceInline]
void add_fine_source(Outputs outputs, inout uint4* next_weights, uint2* source, Window window, int2 position,
                     Spacing spacing) {
  const int2 corner = fine_corner(position);
  if (kNarrowChannels != 0) {
    uint* first = (uint*)source + window.pixel(corner) * (kNarrowChannels / 2);
    add_block(outputs, next_weights, NarrowPixels(first, window.row_pitch), int2(narrow_taps(), 3), spacing);
  } else {
    add_source(outputs, next_weights, source, window, kFineBlocks, fine_blocks(), corner, 3, spacing);
  }
}

int fine_taps() { return kNarrowChannels != 0 ? 3 * narrow_taps() : 9 * fine_blocks(); }

// Of a block's biases, which are stored as the lanes hold their sums.
int bias_words() { return kLanes * kLaneOutputs * kLanePixels / 4; }

[ForceInline]
void start_from_biases(Outputs outputs, uint4* biases) {
  [unroll]
  for (int block = 0; block < outputs.count; ++block) {
    SumMatrix start = SumMatrix(Sum(0));
    [unroll]
    for (int part = 0; part < kLaneOutputs * kLanePixels / 4; ++part) {
      const float4 values =
          asfloat(loadAligned<16>(biases + lane.index + (block * bias_words() + part * kLanes)));
      [ForceUnroll]
      for (int i = 0; i < 4; ++i) start[4 * part + i] = Sum(values[i]);
    }
    [unroll]
    for (int i = 0; i < kRows * kSpans; ++i) sums[outputs.at(i / kSpans, i % kSpans, block)] = start;
  }
}

[ForceInline]
half2 channel_pair(int sum, int pair, int pixel) {
  const vector<Sum, 2> values = { sums[sum][2 * pair * kLanePixels + pixel],
                                  sums[sum][(2 * pair + 1) * kLanePixels + pixel] };
#ifndef HALF_SUMS
  // NVIDIA's driver otherwise converts them one by one. AMD's would round this towards zero.
  if (kLanePixels == 2)
    return bit_cast<half2>(packHalf2x16(values));
#endif
  return half2(values);
}

half2 rectified(half2 value, bool keeps_nan) {
  return keeps_nan ? select(value <= 0.0h, 0.0h, value) : max(value, 0.0h);
}

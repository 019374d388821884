// The 3x3 convolution on cooperative matrices. A subgroup sums kRows x kSpans matrices of pixels times
// kTileBlocks blocks of output channels.
//
// Each lane loads its own share of each matrix straight into registers, with wide loads and no shared
// memory or barrier. That works because the host has probed where a lane's elements lie, and has ordered
// the weights so that they are neighbouring channels.
import conv_shape;
import finite;
import launch;
import matrix;
#ifdef EPILOGUE
import image_epilogue;
#endif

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

[vk::constant_id(18)]
const int kRows = 8;
[vk::constant_id(19)]
const int kSpans = 1;
[vk::constant_id(20)]
const int kTileBlocks = 4;
// When not 0, the sources' blocks are known here, and the loops over them unroll.
[vk::constant_id(6)]
const int kCoarseBlocks = 0;
[vk::constant_id(7)]
const int kFineBlocks = 0;
// The first pixel and channel that a lane holds, as a byte each; see MatrixLayout::LaneRule.
[vk::constant_id(8)]
const int kLaneMasks = 0;
[vk::constant_id(9)]
const int kLaneShifts = 0;

// See gpu::AddressList.
uint2* first_source() { return pointer<uint2>(launch.inputs[3].xy); }
// The biases as floats, then the matrices.
uint4* weights() { return pointer<uint4>(launch.inputs[3].zw); }
uint2* second_source() { return pointer<uint2>(launch.inputs[2].xy); }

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
static SumMatrix sums[kRows * kSpans * kTileBlocks];

int matrix_words() { return kLanes * kLaneWeights / 8; }

[ForceInline]
WeightMatrix load_weights(uint4* source) {
  WeightMatrix result = WeightMatrix(0.0h);
  [unroll]
  for (int part = 0; part < kLaneWeights / 8; ++part) {
    const uint4 stored = loadAligned<16>(source + part * kLanes);
    const uint4 words =
        kLanePixels == 2 ? stored.xzyw : stored;  // See element_at in backends/gpu/matrix_conv.cpp.
    [ForceUnroll]
    for (int i = 0; i < 8; ++i) result[8 * part + i] = bit_cast<half2>(words[i / 2])[i % 2];
  }
  return result;
}

[ForceInline]
PixelMatrix load_pixels(uint2* source, int step) {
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

// A column of pixel matrices is loaded once for all the taps above one another.
[ForceInline]
void add_block(uint4* block_weights, uint2* source, int row_quads, int taps, int step) {
  PixelMatrix pixels[(2 * kRows + 1) * kSpans];
  [unroll]
  for (int kx = 0; kx < taps; ++kx) {
    [unroll]
    for (int i = 0; i < ((kRows - 1) * step + taps) * kSpans; ++i) {
      pixels[i] = load_pixels(
          source + i / kSpans * row_quads + (kx + i % kSpans * kColumns * step) * kPixelQuads, step);
    }
    [unroll]
    for (int i = 0; i < taps * kTileBlocks; ++i) {
      const WeightMatrix tap = load_weights(block_weights + (kx * taps * kTileBlocks + i) * matrix_words());
      [unroll]
      for (int j = 0; j < kRows * kSpans; ++j) {
        const int sum = j * kTileBlocks + i % kTileBlocks;
        sums[sum] =
            multiply_add(tap, pixels[(j / kSpans * step + i / kTileBlocks) * kSpans + j % kSpans], sums[sum]);
      }
    }
  }
}

// Unrolled, the loads for one block can start while the block before is being multiplied.
[ForceInline]
void add_source(inout uint4* next_weights, uint2* source, Window window, int known_blocks, int blocks,
                int2 corner, int taps, int step) {
  const int block_words = taps * taps * kTileBlocks * matrix_words();
  source = source + window.pixel(corner) * kPixelQuads + lane.input_channel / 4;
  [unroll]
  for (int block = 0; block < known_blocks; ++block) {
    add_block(next_weights, source, window.row_pitch * kPixelQuads, taps, step);
    source = source + window.plane_pitch * kPixelQuads;
    next_weights = next_weights + block_words;
  }
  if (known_blocks != 0)
    return;
  [loop]
  for (int block = 0; block < blocks; ++block) {
    add_block(next_weights, source, window.row_pitch * kPixelQuads, taps, step);
    source = source + window.plane_pitch * kPixelQuads;
    next_weights = next_weights + block_words;
  }
}

[ForceInline]
void start_from_biases(int first_block) {
  float* source = (float*)weights() + first_block * kBlock + lane.output_channel;
  [unroll]
  for (int block = 0; block < kTileBlocks; ++block) {
    SumMatrix biases = SumMatrix(0.0);
    [unroll]
    for (int i = 0; i < kLaneOutputs * kLanePixels; ++i) biases[i] = source[block * kBlock + i / kLanePixels];
    [unroll]
    for (int i = 0; i < kRows * kSpans; ++i) sums[i * kTileBlocks + block] = biases;
  }
}

int lane_coordinate(int index, int which) {
  return (index & (kLaneMasks >> (8 * which))) << 4 >> ((kLaneShifts >> (8 * which)) & 0xFF);
}

#ifdef EPILOGUE

groupshared float results[kRows * kSpans * kColumns * kThreads / kLanes * 3];

// A pixel's three channels lie in different lanes, so they meet in shared memory.
[ForceInline]
void write_image(int2 position, int thread, EpilogueState state) {
  const int width = kSpans * kColumns * kThreads / kLanes;
  const int first_column = subgroup_index() * kSpans * kColumns;
  [unroll]
  for (int element = 0; element < min(kLaneOutputs, 3) * kLanePixels; ++element) {
    const int channel = lane.output_channel + element / kLanePixels;
    const int column = first_column + lane.output_column + element % kLanePixels;
    if (channel >= 3)
      continue;
    [unroll]
    for (int i = 0; i < kRows * kSpans; ++i)
      results[(i / kSpans * width + i % kSpans * kColumns + column) * 3 + channel] = sums[i][element];
  }
  GroupMemoryBarrierWithGroupSync();
  const int2 corner = position - int2(first_column, 0);
  if (writes_by_channel(state)) {
    [unroll]
    for (int turn = 0; turn < 3 * kRows * width / kThreads; ++turn) {
      const uint element = turn * kThreads + thread;
      const int2 target = corner + int2(element / 3 % width, element / 3 / width);
      if (is_in_region(target))
        write_epilogue_channel(target, int(element % 3), results[element], state);
    }
    return;
  }
  [loop]
  for (uint pixel = thread; pixel < kRows * width; pixel += kThreads) {
    const int2 target = corner + int2(pixel % width, pixel / width);
    // The epilogue clamps at zero, so it does a ReLU's work.
    if (is_in_region(target))
      write_epilogue(target, float3(results[3 * pixel], results[3 * pixel + 1], results[3 * pixel + 2]),
                     state);
  }
}
#else

// Pairs of halves.
uint* output_pixel(int2 position, int block) {
  const Window window = output_window();
  return pointer<uint>(launch.inputs[2].zw) +
         (block * window.plane_pitch + window.pixel(position)) * kPixelPairs;
}

[ForceInline]
half2 channel_pair(int row, int span, int block, int pair, int pixel) {
  const int sum = (row * kSpans + span) * kTileBlocks + block;
  return half2(
      float2(sums[sum][2 * pair * kLanePixels + pixel], sums[sum][(2 * pair + 1) * kLanePixels + pixel]));
}

// A non-finite input spoils every channel of a pixel, and a non-finite weight every pixel of a channel. So
// one channel and one pixel of a lane's sums tell whether any of them is spoilt.
[ForceInline]
bool has_non_finite_sums() {
  float total = 0.0;
  [unroll]
  for (int i = 0; i < kRows * kSpans * kLanePixels; ++i)
    total += sums[i / kLanePixels * kTileBlocks][i % kLanePixels];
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
  half2 value = channel_pair(row << kPool, span, block, pair, pixel);
  [unroll]
  for (int i = 1; i < 2 * kLanePixels * kPool; ++i)
    value = larger(value, channel_pair(2 * row + i % 2, span, block, pair, i / 2), keeps_nan);
  if (kPool != 0 && kLanePixels == 1)
    value = larger(value, bit_cast<half2>(WaveShuffle(bit_cast<uint>(value), lane.index ^ 1)), keeps_nan);
  if (kRelu != 0)
    value = keeps_nan ? select(value <= 0.0h, 0.0h, value) : max(value, 0.0h);
  return bit_cast<uint>(value);
}

// The bits of a pair that belong to real channels.
uint real_bits(int block, int pair) {
  const int left = (output_blocks() - block) * kBlock - kSpareChannels - lane.output_channel - 2 * pair;
  return (kSpareChannels == 0) | (left > 1) ? 0xFFFFFFFFu : left == 1 ? 0xFFFFu : 0u;
}

// Guards are outside and stores inside, so that a guard serves many stores.
[ForceInline]
void write_blocked(int2 position, int first_block, bool keeps_nan) {
  const Window window = output_window();
  const int step = output_step();
  const int2 first = (position + int2(lane.output_column * step, 0)) >> kPool;
  uint* corner = output_pixel(first, first_block) + lane.output_channel / 2;
  const int pixels = kPool != 0 ? 1 : kLanePixels;
  const int rows = (launch.region.w - first.y + step - 1) / step;
  const bool stores = kPool == 0 || lane.output_column % 2 == 0;
  [unroll]
  for (int block = 0; block < kTileBlocks; ++block) {
    if (block > 0 && first_block + block >= output_blocks())
      break;
    [unroll]
    for (int row = 0; row < kRows >> kPool; ++row) {
      uint* target = corner + (block * window.plane_pitch + row * step * window.row_pitch) * kPixelPairs;
      [unroll]
      for (int i = 0; i < kSpans * pixels; ++i) {
        const int x = (i / pixels * (kColumns >> kPool) + i % pixels) * step;
        [unroll]
        for (int pair = 0; pair < kLaneOutputs / 2; ++pair) {
          const uint value = result_pair(row, i / pixels, block, pair, i % pixels, keeps_nan) &
                             (keeps_nan ? real_bits(first_block + block, pair) : 0xFFFFFFFFu);
          if (stores & (row < rows) & (first.x + x < launch.region.z))
            target[x * kPixelPairs + pair] = value;
        }
      }
    }
  }
}

void clear_border(int first_block, int thread) {
  const int subgroups = kThreads / kLanes;
  const int threads =
      (tiles_across(kSpans * kColumns) * phase_count() + subgroups - 1) / subgroups * kThreads;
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

#endif

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const int first_block = int(group.x) * kTileBlocks;
  if (group.z == 0) {
#ifndef EPILOGUE
    clear_border(first_block, int(group.y * kThreads + thread));
#endif
    return;
  }
  // A workgroup's subgroups are the phases of the same pixels, or lie side by side.
  const uint task = group.y * (kThreads / kLanes) + subgroup_index();
  const int phase = int(task % phase_count());
  const int2 position =
      output_position(int2(task / phase_count() * kSpans * kColumns, group_row(group.z) * kRows), phase);
#ifndef EPILOGUE
  if (position.x >= evaluated_region().z)
    return;
#endif

  const int index = int(WaveGetLaneIndex()) & (kLanes - 1);
  lane = { index, lane_coordinate(index, 0), lane_coordinate(index, 1), lane_coordinate(index, 2),
           lane_coordinate(index, 3) };
  const int bias_words = (output_blocks() + kTileBlocks - 1) / kTileBlocks * kTileBlocks * kBlock / 4;
  const int run = (int(group.x) * phase_count() + phase) * taps_times_blocks() * kTileBlocks;
  uint4* next_weights = weights() + bias_words + run * matrix_words() + index;
  start_from_biases(first_block);

  // Past the region's right edge, a tile reads on into the following row and throws the results away.
  const int2 mine =
      int2(min(position.x, evaluated_region().z - 1) + lane.input_column * output_step(), position.y);
#ifdef EPILOGUE
  const EpilogueState state = fetch_epilogue_state();
  add_source(next_weights, first_source(), input_window(0), kFineBlocks, fine_blocks(), fine_corner(mine), 3,
             1);
  write_image(position, int(thread), state);
#else
  if (kUpsample != 0) {
    add_source(next_weights, first_source(), input_window(0), kCoarseBlocks, coarse_blocks(),
               coarse_corner(mine), 2, 1);
    add_source(next_weights, second_source(), input_window(1), kFineBlocks, fine_blocks(), fine_corner(mine),
               3, 2);
  } else {
    add_source(next_weights, first_source(), input_window(0), kFineBlocks, fine_blocks(), fine_corner(mine),
               3, 1);
  }
  // Keeping NaN costs a shallow layer a tenth of its time, so lanes do it only when they must. Lanes that
  // pool with a neighbour must not part ways.
  if (kKeepsNan != 0 && ((kPool != 0 && kLanePixels == 1) || has_non_finite_sums()))
    write_blocked(position, first_block, true);
  else
    write_blocked(position, first_block, false);
#endif
}

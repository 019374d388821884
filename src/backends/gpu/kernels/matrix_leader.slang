// ConvStep::leader, whose result the kernel keeps in shared memory. A workgroup walks down its tile, kRows
// rows a turn. It keeps the last two rows of the turn before, which the taps of the next reach back to.
import conv_shape;
import launch;
import matrix_tile;

[vk::constant_id(23)]
const int kLeaderRelu = 0;

// [block][row][pixel][pair of channels], and two pixels that only discarded sums read.
groupshared uint staged[(kLeaderBlocks * (kRows + 2) * (kThreads / kLanes) * kColumns + 2) * kPixelPairs];

// `column` counts from the subgroup's first.
int staged_pixel(int block, int row, int column) {
  return ((block * (kRows + 2) + row) * group_width() + subgroup_index() * kColumns + column) * kPixelPairs;
}

struct LedPixels : IPixels {
  int block;

  [ForceInline]
  PixelMatrix load(int row, int column, int tap, int step) {
    const int first = staged_pixel(block, row, lane.input_column + tap) + lane.input_channel / 2;
    PixelMatrix result = PixelMatrix(0.0h);
    [unroll]
    for (int i = 0; i < (kLaneInputs == 1 ? kColumns : 0); ++i)
      result[i] = bit_cast<half2>(staged[first + i * kPixelPairs])[lane.input_channel % 2];
    [unroll]
    for (int part = 0; part < kLaneInputs / 2; ++part) {
      const half2 channels = bit_cast<half2>(staged[first + part]);
      result[2 * part] = channels.x;
      result[2 * part + 1] = channels.y;
    }
    return result;
  }
};

// Of its biases and matrices, which come before the step's own.
int leader_words() { return kLeaderBlocks * (bias_words() + fine_taps() * matrix_words()); }

[ForceInline]
void stage_sums(int2 corner, int4 window, bool is_whole) {
  [unroll]
  for (int i = 0; i < kLeaderBlocks * kRows * kLanePixels; ++i) {
    const int block = i / kLanePixels / kRows;
    const int row = i / kLanePixels % kRows;
    const int column = lane.output_column + i % kLanePixels;
    const bool is_inside =
        is_whole | all(uint2(corner + int2(column, row) - window.xy) < uint2(window.zw - window.xy));
    [unroll]
    for (int pair = 0; pair < kLaneOutputs / 2; ++pair) {
      const half2 value = channel_pair(leader_outputs().at(row, 0, block), pair, i % kLanePixels);
      const int place = staged_pixel(block, row + 2, column) + lane.output_channel / 2 + pair;
      if (row >= kRows - 2)
        staged[place - kRows * group_width() * kPixelPairs] = staged[place];
      staged[place] =
          is_inside ? bit_cast<uint>(kLeaderRelu != 0 ? rectified(value, kKeepsNan != 0) : value) : 0;
    }
  }
}

// Stages kRows rows from `corner`, where the subgroup's first pixel lies.
[ForceInline]
void lead(uint2* source, uint4* weights, int2 corner) {
  start_from_biases(leader_outputs(), weights);
  uint4* next_weights = weights + kLeaderBlocks * bias_words() + lane.index;
  add_fine_source(leader_outputs(), next_weights, source, input_window(0),
                  int2(min(corner.x, evaluated_region().z) + lane.input_column, corner.y), even_spacing(1));

  // What the step needs and the source's window lacks lies outside the image, and is the step's padding.
  const int4 window = launch.inputs[1];
  GroupMemoryBarrierWithGroupSync();
  if (all(corner >= window.xy) & all(corner + int2(kColumns, kRows) <= window.zw))
    stage_sums(corner, window, true);
  else
    stage_sums(corner, window, false);
  GroupMemoryBarrierWithGroupSync();
}

// The sums' first row is the one above the first that `lead` has just staged.
[ForceInline]
void add_led_source(uint4* next_weights) {
  [unroll]
  for (int block = 0; block < kLeaderBlocks; ++block)
    add_block(own_outputs(), next_weights, LedPixels(block), 3, even_spacing(1));
}

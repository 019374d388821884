// How matrix_product.slang fetches a convolution's operands. Its addresses are the source's and the weights'.
import conv_operands;
import lane_grid;
import pieces;

[vk::constant_id(25)]
const int kPieceBytes = 16;
[vk::constant_id(28)]
const int kTapPieces = 1;
// The chunks of kAcross runs that the weights are padded to, and whether that is more than the depth.
[vk::constant_id(29)]
const int kChunks = 1;
[vk::constant_id(30)]
const int kOverruns = 0;
// Whether the runs that a workgroup fetches at a time are whole, and belong to one tap.
[vk::constant_id(32)]
const int kTurnsFitTaps = 0;

int chunk_count() { return kChunks; }
uint* packed_weights() { return words_at(launch.addresses[0].zw) + launch.weights_start / 4; }
// Not counted back from the weights: NVIDIA's driver takes a negative index as one of almost 4 GiB.
uint* padding() { return words_at(launch.addresses[0].zw) + (launch.weights_start / 4 - 4); }

// What does not change from turn to turn is added to the pointer first, and the rest becomes an immediate.
[ForceInline]
uint4 fetch_inputs(Row row, int turn_chunk, int slice) {
  const int lane_run = slice * kAcross + lane_across();
  if (kTurnsFitTaps != 0) {
    const Tap tap = tap_at(turn_chunk * kAcross, kTapPieces, 1);
    const Tap start = { tap.offset, 0 };
    uint4* pixel =
        (uint4*)words_at(launch.addresses[0].xy) + (uint(start.place(row)) / kRunElements + lane_run);
    return loadAligned<16>(tap.is_inside(row) ? pixel + tap.channel : (uint4*)padding());
  }
  uint4 words = 0;
  [unroll]
  for (int i = 0; i < 16 / kPieceBytes; ++i) {
    const int piece = (turn_chunk * kAcross + lane_run) * (16 / kPieceBytes) + i;
    const Tap tap = tap_at(piece, kTapPieces, kPieceBytes / 2);
    const bool exists = tap.is_inside(row) & ((kOverruns == 0) | (piece < kTapPieces * kHeight * kWidth));
    fetch_piece(words, i, kPieceBytes, words_at(launch.addresses[0].xy), 2 * tap.place(row), exists,
                padding());
  }
  return words;
}

// Run `index` of the `count` that hold a lane's share of the weights, for `columns` columns from `first`.
[ForceInline]
uint4 fetch_weights(Batch group, int first, int columns, int turn_chunk, int slice, int index, int count) {
  const int blocks = (launch.columns + columns - 1) / columns;
  const int block = group * blocks + min(first / columns, blocks - 1);
  uint4* mine = (uint4*)packed_weights() + ((block * kChunks + slice) * count * kLanes + lane_index());
  return loadAligned<16>(mine + turn_chunk * count * kLanes + index * kLanes);
}

// Where an element lies in those runs. A lane's columns are numbered through all its matrices.
int weight_position(int column, int depth) {
  return (column / kLaneRows * kSteps + depth / kLaneDepth) * kLaneRows * kLaneDepth +
         register_order(column % kLaneRows, depth % kLaneDepth);
}

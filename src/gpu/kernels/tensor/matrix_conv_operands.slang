// How matrix_product.slang fetches a convolution's operands. Its addresses are the source's and the weights'.
import conv_operands;
import lane_grid;
import pieces;

#ifndef QUANTIZED
[vk::constant_id(25)]
const int kPieceBytes = 16;
#endif
[vk::constant_id(28)]
const int kTapPieces = 1;
// The chunks of kAcross runs that the weights are padded to, and whether that is more than the depth.
[vk::constant_id(29)]
const int kChunks = 1;
[vk::constant_id(30)]
const int kOverruns = 0;

int chunk_count() { return kChunks; }
uint* packed_weights() { return words_at(launch.addresses[0].zw) + launch.weights_start / 4; }
// Not counted back from the weights: NVIDIA's driver takes a negative index as one of almost 4 GiB.
uint* padding() { return words_at(launch.addresses[0].zw) + (launch.weights_start / 4 - 4); }

[ForceInline]
uint4 fetch_inputs(Row row, int run) {
  const int size = 4 / kWordElements;
  uint4 words = 0;
  [unroll]
  for (int i = 0; i < 16 / kPieceBytes; ++i) {
    const int piece = run * (16 / kPieceBytes) + i;
    const Tap tap = tap_at(piece, kTapPieces, kPieceBytes / size);
    const bool exists = tap.is_inside(row) & ((kOverruns == 0) | (piece < kTapPieces * kHeight * kWidth));
    fetch_piece(words, i, kPieceBytes, words_at(launch.addresses[0].xy), tap.place(row) * size, exists,
                padding());
  }
  return words;
}

uint4 prepare_inputs(uint4 words) {
#ifdef QUANTIZED
  return as_signed(words);
#else
  return words;
#endif
}

// Run `index` of the `count` that hold a lane's share of the weights, for `columns` columns from `first`.
[ForceInline]
uint4 fetch_weights(Batch group, int first, int columns, int chunk, int index, int count) {
  const int blocks = (launch.columns + columns - 1) / columns;
  const int block = group * blocks + min(first / columns, blocks - 1);
  uint4* mine = (uint4*)packed_weights() + (block * kChunks * count * kLanes + lane_index());
  return loadAligned<16>(mine + (chunk * count + index) * kLanes);
}

// Where an element lies in those runs. A lane's columns are numbered through all its matrices.
int weight_position(int column, int depth) {
  return (column / kLaneRows * kSteps + depth / kLaneDepth) * kLaneRows * kLaneDepth +
         register_order(column % kLaneRows, depth % kLaneDepth);
}

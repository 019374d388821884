// How matrix_product.slang fetches work::MatMul's operands. Its addresses are the two inputs' and the
// weights'.
import lane_grid;
import matmul_operands;
import pieces;
import walk;

[vk::constant_id(25)]
const int kPieceBytes = 16;
// For the second input. 0 where its runs lie along the columns, as two quads.
[vk::constant_id(28)]
const int kWeightPieceBytes = 16;

int chunk_count() { return (launch.depth + kAcross * kRunElements - 1) / (kAcross * kRunElements); }
uint* zeros() { return words_at(launch.addresses[1].xy) + 8 * (1 + kRank); }

[ForceInline]
uint4 fetch_along_depth(uint* base, int first, int stride, int bytes, int run) {
  uint4 words = 0;
  [unroll]
  for (int i = 0; i < 16 / bytes; ++i) {
    const int depth = run * kRunElements + i * bytes / 2;
    fetch_piece(words, i, bytes, base, 2 * (first + depth * (bytes > 2 ? 1 : stride)), depth < launch.depth,
                zeros());
  }
  return words;
}

[ForceInline]
uint4 fetch_inputs(Row row, int turn_chunk, int slice) {
  const int run = (turn_chunk + slice) * kAcross + lane_across();
  return fetch_along_depth(words_at(launch.addresses[0].xy), row, launch.input_strides.y, kPieceBytes, run);
}

[ForceInline]
uint4 fetch_weights(Batch batch, int first, int columns, int turn_chunk, int slice, int index, int count) {
  uint* base = words_at(launch.addresses[0].zw);
  const int run = (turn_chunk + slice) * kAcross + lane_across();
  if (kWeightPieceBytes != 0) {
    const int column = min(first + lane_column(index, count), launch.columns - 1);
    return fetch_along_depth(base, batch.at(2) + column * launch.weight_strides.y, launch.weight_strides.x,
                             kWeightPieceBytes, run);
  }
  const int column = min(first + lane_column(index / 4 * 4, count), launch.columns - 4);
  uint4 words = 0;
  [ForceUnroll]
  for (int i = 0; i < 2; ++i) {
    const int depth = run * kRunElements + index % 4 * 2 + i;
    fetch_piece(words, i, 8, base, 2 * (batch.at(2) + depth * launch.weight_strides.x + column),
                depth < launch.depth, zeros());
  }
  return words;
}

int weight_position(int column, int depth) {
  return kWeightPieceBytes != 0 ? column * kRunElements + depth
                                : (column / 4 * kRunElements + depth) * 4 + column % 4;
}

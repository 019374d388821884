// A product with few rows or few columns, where tiles would leave the GPU idle or share nothing. kSlices
// threads each sum a part of the depth for the same kRows rows and quad of columns, straight from memory.
import elements;
import product;

[vk::constant_id(8)]
const int kRows = 1;
[vk::constant_id(10)]
const int kColumnThreads = 4;
[vk::constant_id(11)]
const int kSlices = 64;  // At least kRows.

static const int kThreads = 256;

groupshared Sums partials[2][kThreads];

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  if (group_number(group) >= launch.workgroups)
    return;
  const Tile tile =
      locate_tile(group_number(group), kThreads / kColumnThreads / kSlices * kRows, 4 * kColumnThreads);
  const int thread = int(index % kThreads);
  const int quad = tile.first_quad + thread % kColumnThreads;
  const int slice = thread / kColumnThreads % kSlices;
  const int first_row = tile.first_row + thread / kColumnThreads / kSlices * kRows;
  const Columns columns = load_columns(tile.batch, quad);

  Row rows[8];
  Sums sums[8];
  int totals[8];
  [unroll]
  for (int r = 0; r < kRows; ++r) {
    rows[r] = locate_row(tile.batch, first_row + r);
    sums[r] = Sums(0);
    totals[r] = 0;
  }
  for (int at = slice; at < depth_quads(); at += kSlices) {
    Words weights[4];
    [ForceUnroll]
    for (int k = 0; k < 4; ++k) weights[k] = load_weights(tile.batch, 4 * at + k, quad);
    Words inputs[8];
    [unroll]
    for (int r = 0; r < kRows; ++r) inputs[r] = load_inputs(rows[r], at);
    [unroll]
    for (int r = 0; r < kRows; ++r) {
      totals[r] = add_to_total(inputs[r], totals[r]);
      [ForceUnroll]
      for (int k = 0; k < 4; ++k) sums[r] = multiply_add(inputs[r][k], weights[k], sums[r]);
    }
  }

  // Slice r gathers row r. Two buffers take turns, so that one barrier a row is enough.
  Sums whole = Sums(0);
  [unroll]
  for (int r = 0; r < kRows; ++r) {
    partials[r % 2][thread] = with_total(sums[r], totals[r], columns);
    GroupMemoryBarrierWithGroupSync();
    // After a `continue`, a browser could not prove that all threads reach the next barrier.
    for (int other = 0; other < (slice == r ? kSlices : 0); ++other)
      whole += partials[r % 2][thread + (other - r) * kColumnThreads];
  }
  if (slice < kRows)
    finish(tile.batch, first_row + slice, quad, whole, columns,
           load_residual(tile.batch, first_row + slice, quad));
}

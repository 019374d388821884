// A product through tiles in shared memory, 16 words of depth at a time. A thread sums kRows rows by kQuads
// quads of columns, and fetches its part of the next tiles meanwhile.
import elements;
import product;

#include "unrolled.slang"

[vk::constant_id(8)]
const int kRows = 4;
[vk::constant_id(9)]
const int kQuads = 1;
[vk::constant_id(10)]
const int kColumnThreads = 16;
// The quads of inputs and of weights that a thread fetches.
[vk::constant_id(26)]
const int kInputLoads = 1;
[vk::constant_id(27)]
const int kWeightLoads = 2;

static const int kThreads = 128;
// Two more than the tallest tile, which puts the four quads of a row in different banks.
static const int kInputPitch = 130;

groupshared Words staged_inputs[4 * kInputPitch];
groupshared Words staged_weights[16 * 16];

static Row rows[4];
static Words next_inputs[4];
static Words next_weights[2];
static Sums sums[8][2];
static int totals[8];

int row_threads() { return kThreads / kColumnThreads; }
int tile_quads() { return kQuads * kColumnThreads; }

[ForceInline]
void fetch(Tile tile, int first_quad, int thread) {
  FOR_UNROLLED(i, kInputLoads, 4) next_inputs[i] = load_inputs(rows[i], first_quad + thread % 4);
  FOR_UNROLLED(i, kWeightLoads, 2) {
    const int index = min(thread + i * kThreads, 16 * tile_quads() - 1);
    next_weights[i] = load_weights(tile.batch, 4 * first_quad + index / tile_quads(),
                                   tile.first_quad + index % tile_quads());
  }
}

[ForceInline]
void stage(int thread) {
  GroupMemoryBarrierWithGroupSync();
  FOR_UNROLLED(i, kInputLoads, 4) {
    staged_inputs[thread % 4 * kInputPitch + thread / 4 + i * (kThreads / 4)] = next_inputs[i];
  }
  FOR_UNROLLED(i, kWeightLoads, 2) staged_weights[thread + i * kThreads] = next_weights[i];
  GroupMemoryBarrierWithGroupSync();
}

[ForceInline]
void multiply(int row, int column) {
  for (int quad = 0; quad < 4; ++quad) {
    Words columns[2][4];
    FOR_UNROLLED(q, kQuads, 2) {
      [ForceUnroll]
      for (int k = 0; k < 4; ++k)
        columns[q][k] = staged_weights[(4 * quad + k) * tile_quads() + q * kColumnThreads + column];
    }
    FOR_UNROLLED(r, kRows, 8) {
      const Words inputs = staged_inputs[quad * kInputPitch + r * row_threads() + row];
      totals[r] = add_to_total(inputs, totals[r]);
      FOR_UNROLLED(q, kQuads, 2) {
        [ForceUnroll]
        for (int k = 0; k < 4; ++k) sums[r][q] = multiply_add(inputs[k], columns[q][k], sums[r][q]);
      }
    }
  }
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  if (group_number(group) >= launch.workgroups)
    return;
  const Tile tile = locate_tile(group_number(group), kRows * row_threads(), 4 * tile_quads());
  const int thread = int(index % kThreads);
  const int row = thread / kColumnThreads;
  const int column = thread % kColumnThreads;
  FOR_UNROLLED(i, kInputLoads, 4) {
    rows[i] = locate_row(tile.batch, tile.first_row + thread / 4 + i * (kThreads / 4));
  }
  FOR_UNROLLED(r, kRows, 8) {
    totals[r] = 0;
    sums[r][0] = Sums(0);
    sums[r][1] = Sums(0);
  }
  fetch(tile, 0, thread);
  [loop]
  for (int next = 4; next - 4 < depth_quads(); next += 4) {
    stage(thread);
    if (next < depth_quads())
      fetch(tile, next, thread);
    multiply(row, column);
  }

  FOR_UNROLLED(q, kQuads, 2) {
    const int quad = tile.first_quad + q * kColumnThreads + column;
    const Columns columns = load_columns(tile.batch, quad);
    float4 residuals[8];
    FOR_UNROLLED(r, kRows, 8) {
      residuals[r] = load_residual(tile.batch, tile.first_row + r * row_threads() + row, quad);
    }
    FOR_UNROLLED(r, kRows, 8) {
      finish(tile.batch, tile.first_row + r * row_threads() + row, quad,
             with_total(sums[r][q], totals[r], columns), columns, residuals[r]);
    }
  }
}

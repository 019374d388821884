// A product of halves or bytes on standard matrices, through shared memory, 64 bytes of depth at a time.
// Threads fetch their part of the next operands meanwhile, where they have the registers.
import elements;
import product;
import staged_product;

#include "unrolled.slang"

static const int kDepthUnits = 8;
// The spare units put a matrix's rows in different banks.
static const int kPitch = kDepthUnits + 2;
static const int kFirstWeight = 128 * kPitch;

// Four threads share a row. Of its words each has a quad of bytes or two of halves.
#ifdef QUANTIZED
static const int kRowLoads = 1;
static const int kWeightLoads = 2;
#else
static const int kRowLoads = 2;
static const int kWeightLoads = 4;
#endif
static const int kStagedQuads = 4 * kRowLoads;

static Row rows[4];
static Words next_inputs[4][kRowLoads];
static Words next_weights[kWeightLoads];

int group_quads() { return group_columns() / 4; }
int rows_a_thread() { return group_rows() / 32; }

// Which word of the stage, and which quad of columns. Two words of bytes make a unit of a column.
int2 weight_place(int thread, int load) {
#ifdef QUANTIZED
  return { thread / group_quads() * 2 + load, thread % group_quads() };
#else
  return { (thread + load * kMatrixThreads) / group_quads(), thread % group_quads() };
#endif
}

[ForceInline]
void fetch(Tile tile, int first_quad, int thread) {
  FOR_UNROLLED(i, rows_a_thread(), 4) {
    [ForceUnroll]
    for (int load = 0; load < kRowLoads; ++load)
      next_inputs[i][load] = load_inputs(rows[i], first_quad + thread % 4 * kRowLoads + load);
  }
  [ForceUnroll]
  for (int load = 0; load < kWeightLoads; ++load) {
    const int2 place = weight_place(thread, load);
    next_weights[load] = Words(0);
    if ((place.x < 4 * kStagedQuads) & (4 * first_quad + place.x < 4 * depth_quads()))
      next_weights[load] = load_weights(tile.batch, 4 * first_quad + place.x, tile.first_quad + place.y);
  }
}

StagedOperand staged_weights() {
#ifdef QUANTIZED
  return { kFirstWeight, kPitch };
#else
  return { kFirstWeight, group_quads() + 2 };
#endif
}

[ForceInline]
void stage(int thread) {
  GroupMemoryBarrierWithGroupSync();
  FOR_UNROLLED(i, rows_a_thread(), 4) {
    const int first = (thread / 4 + 32 * i) * kPitch + thread % 4 * 2;
#ifdef QUANTIZED
    staged[first] = next_inputs[i][0].xy;
    staged[first + 1] = next_inputs[i][0].zw;
#else
    staged[first] = join_halves(next_inputs[i][0]);
    staged[first + 1] = join_halves(next_inputs[i][1]);
#endif
  }
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
#ifdef QUANTIZED
    const int2 place = weight_place(thread, 0);
    const int unit = (4 * place.y + i) * kPitch + place.x / 2;
    const uint2 factors = { next_weights[0][i], next_weights[1][i] };
#else
    const int2 place = weight_place(thread, i);
    const int unit = place.x * staged_weights().pitch + place.y;
    const uint2 factors = join_halves(next_weights[i]);
#endif
    if (place.x < 4 * kStagedQuads)
      staged[kFirstWeight + unit] = factors;
  }
  GroupMemoryBarrierWithGroupSync();
}

[shader("compute")]
[numthreads(kMatrixThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  if (group_number(group) >= launch.workgroups)
    return;
  const Tile tile = locate_tile(group_number(group), group_rows(), group_columns());
  const int thread = int(index % kMatrixThreads);
  const int subgroup = working_subgroup(index);
  FOR_UNROLLED(i, rows_a_thread(), 4) rows[i] = locate_row(tile.batch, tile.first_row + thread / 4 + 32 * i);
  SubgroupSums sums;
  clear(sums);
  if (!has_few_registers())
    fetch(tile, 0, thread);
  [loop]
  for (int first = 0; first < depth_quads(); first += kStagedQuads) {
    if (has_few_registers())
      fetch(tile, first, thread);
    stage(thread);
    if (!has_few_registers() && first + kStagedQuads < depth_quads())
      fetch(tile, first + kStagedQuads, thread);
    add_staged<kRowLoads == 1>(sums, subgroup, { 0, kPitch }, staged_weights(), kDepthUnits);
  }
  stage_sums(sums, subgroup, group_columns());

  const int quad = tile.first_quad + thread % group_quads();
  const Columns columns = load_columns(tile.batch, quad);
  const int quads = group_rows() * group_quads();
  [loop]
  for (int i = thread; i < quads; i += kMatrixThreads) {
    const int row = tile.first_row + i / group_quads();
    finish(tile.batch, row, quad, staged_sums(4 * i), columns, load_residual(tile.batch, row, quad));
  }
}

// Multiplies through every kind of load, in every subgroup. backends/gpu/standard_shape.cpp has the answer.
import standard_matrices;

[[vk::binding(0)]]
RWStructuredBuffer<uint2> output;

static const int kPitch = 4;
static const int kRight = 16 * kPitch;

[shader("compute")]
[numthreads(kMatrixThreads, 1, 1)]
void main(uint thread: SV_GroupIndex) {
  const int subgroup = working_subgroup(thread);
  staged[thread] = first_units[thread];
  GroupMemoryBarrierWithGroupSync();
  Product sums = add_product(staged_left(0, kPitch), staged_columns(kRight, kPitch), zero_product());
#ifndef QUANTIZED
  sums = add_product(staged_left(0, kPitch), staged_rows(kRight, kPitch), sums);
  sums = add_product(load_left<0>(0, kPitch), staged_columns(kRight, depth_units()), sums);
#endif
  const int units = sum_units(kMatrixRows * kMatrixColumns);
  stage_product(sums, kMatrixThreads + subgroup * units, sum_units(kMatrixColumns));
  GroupMemoryBarrierWithGroupSync();
  [ForceUnroll]
  for (int turn = 0; turn < 4; ++turn) {
    const int unit = turn * kMatrixThreads + int(thread);
    if (unit < subgroup_count() * units)
      output[unit] = staged[kMatrixThreads + unit];
  }
}

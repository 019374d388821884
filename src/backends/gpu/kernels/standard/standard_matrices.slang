// Cooperative matrices of any shape, through the standard loads and stores alone. Slang needs a literal
// shape and knows no matrices in WGSL, so the host fills in the types; see backends/gpu/standard_shape.h.
__exported import matrix_memory;

#ifdef WGSL
// clang-format off
__target_intrinsic(wgsl, "Left") struct Left {}
__target_intrinsic(wgsl, "Right") struct Right {}
__target_intrinsic(wgsl, "Product") struct Product {}

Left left_from(StructuredBuffer<uint2> units, uint first, uint pitch) {
  __intrinsic_asm "subgroupMatrixLoad<Left, row_major>(&$0, $1, $2)";
}
Left left_in(__ref groupshared uint2 units[kStagedUnits], uint first, uint pitch) {
  __intrinsic_asm "subgroupMatrixLoad<Left, row_major>(&$0, $1, $2)";
}
Right columns_in(__ref groupshared uint2 units[kStagedUnits], uint first, uint pitch) {
  __intrinsic_asm "subgroupMatrixLoad<Right, col_major>(&$0, $1, $2)";
}
Right rows_in(__ref groupshared uint2 units[kStagedUnits], uint first, uint pitch) {
  __intrinsic_asm "subgroupMatrixLoad<Right, row_major>(&$0, $1, $2)";
}
void store_in(__ref groupshared uint2 units[kStagedUnits], Product product, uint first, uint pitch) {
  __intrinsic_asm "subgroupMatrixStore<row_major>(&$0, $2, $1, $3)";
}
Product zero_product() { __intrinsic_asm "Product()"; }
Product add_product(Left left, Right right, Product sums) {
  __intrinsic_asm "subgroupMatrixMultiplyAccumulate($0, $1, $2)";
}
// clang-format on

Left load_left<let kInput : int>(int first, int pitch) {
  if (kInput == 0)
    return left_from(first_units, first, pitch);
  return left_from(second_units, first, pitch);
}
void show_read<let kInput : int>() {}
Left staged_left(int first, int pitch) { return left_in(staged, first, pitch); }
Right staged_columns(int first, int pitch) { return columns_in(staged, first, pitch); }
Right staged_rows(int first, int pitch) { return rows_in(staged, first, pitch); }
void stage_product(Product product, int first, int pitch) { store_in(staged, product, first, pitch); }
#else
#ifdef QUANTIZED
typealias Factor = int8_t;
#else
typealias Factor = half;
#endif
typealias Left = linalg.CoopMat<Factor, MemoryScope.Subgroup, 16, 16, linalg.CoopMatMatrixUse.MatrixA>;
typealias Right = linalg.CoopMat<Factor, MemoryScope.Subgroup, 16, 16, linalg.CoopMatMatrixUse.MatrixB>;
typealias Product =
    linalg.CoopMat<Sum, MemoryScope.Subgroup, 16, 16, linalg.CoopMatMatrixUse.MatrixAccumulator>;

#ifndef QUANTIZED
// Slang loads only from a buffer of the matrix's own element.
[[vk::binding(1)]]
StructuredBuffer<half> first_halves;
[[vk::binding(2)]]
StructuredBuffer<half> second_halves;

// Row by row, from the step's first or second input.
[ForceInline]
Left load_left<let kInput : int>(int first, int pitch) {
  if (kInput == 0)
    return Left.Load<linalg.CoopMatMatrixLayout.RowMajor>(first_halves, 4 * first, 4 * pitch);
  return Left.Load<linalg.CoopMatMatrixLayout.RowMajor>(second_halves, 4 * first, 4 * pitch);
}

// The validation layer sees no access in a matrix's load, and then reports a hazard. This need never run.
[ForceInline]
void show_read<let kInput : int>() {
  if (kInput == 0)
    staged[0].x = pair_bits(first_halves[0]);
  else
    staged[1].x = pair_bits(second_halves[0]);
}
#endif

[ForceInline]
Left staged_left(int first, int pitch) {
  return Left.Load<linalg.CoopMatMatrixLayout.RowMajor>(staged, first, pitch);
}

[ForceInline]
Right staged_columns(int first, int pitch) {
  return Right.Load<linalg.CoopMatMatrixLayout.ColumnMajor>(staged, first, pitch);
}

[ForceInline]
Right staged_rows(int first, int pitch) {
  return Right.Load<linalg.CoopMatMatrixLayout.RowMajor>(staged, first, pitch);
}

[ForceInline]
void stage_product(Product product, int first, int pitch) {
  product.Store<linalg.CoopMatMatrixLayout.RowMajor>(staged, first, pitch);
}

Product zero_product() { return Product(Sum(0)); }

[ForceInline]
Product add_product(Left left, Right right, Product sums) {
  return linalg.coopMatMulAdd<Sum, false>(left, right, sums);
}
#endif

// On WebGPU subgroups may be smaller than announced. The spare ones then repeat the last one's work.
int working_subgroup(uint thread) { return min(int(WaveGetWaveIndex()), subgroup_count() - 1); }

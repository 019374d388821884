// Cooperative matrices with a block of output channels down, pixels across and input channels summed over.
__exported import addresses;

static const int kBlock = BLOCK;
static const int kColumns = COLUMNS;

typealias WeightMatrix =
    linalg.CoopMat<half, MemoryScope.Subgroup, kBlock, kBlock, linalg.CoopMatMatrixUse.MatrixA>;
typealias PixelMatrix =
    linalg.CoopMat<half, MemoryScope.Subgroup, kBlock, kColumns, linalg.CoopMatMatrixUse.MatrixB>;
typealias SumMatrix =
    linalg.CoopMat<float, MemoryScope.Subgroup, kBlock, kColumns, linalg.CoopMatMatrixUse.MatrixAccumulator>;

static const int kThreads = 128;

[ForceInline]
SumMatrix multiply_add(WeightMatrix weights, PixelMatrix pixels, SumMatrix sums) {
  return linalg.coopMatMulAdd<float, false>(weights, pixels, sums);
}

// Cooperative matrices with a block of output channels down, pixels across and input channels summed over.
__exported import addresses;

static const int kBlock = BLOCK;
static const int kColumns = COLUMNS;

typealias WeightMatrix =
    linalg.CoopMat<half, MemoryScope.Subgroup, kBlock, kBlock, linalg.CoopMatMatrixUse.MatrixA>;
typealias PixelMatrix =
    linalg.CoopMat<half, MemoryScope.Subgroup, kBlock, kColumns, linalg.CoopMatMatrixUse.MatrixB>;
#ifdef HALF_SUMS
typealias Sum = half;
#else
typealias Sum = float;
#endif
typealias SumMatrix =
    linalg.CoopMat<Sum, MemoryScope.Subgroup, kBlock, kColumns, linalg.CoopMatMatrixUse.MatrixAccumulator>;

static const int kThreads = 128;

[ForceInline]
SumMatrix multiply_add(WeightMatrix weights, PixelMatrix pixels, SumMatrix sums) {
  return linalg.coopMatMulAdd<Sum, false>(weights, pixels, sums);
}

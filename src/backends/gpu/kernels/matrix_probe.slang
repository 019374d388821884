// Reveals which lane holds which element of each matrix, and multiplies two of them as a check.
// backends/gpu/matrix_layout.cpp reads the result.
import matrix;

[[vk::binding(0)]]
RWStructuredBuffer<float> report;
[[vk::binding(1)]]
StructuredBuffer<half> half_counting;  // 0, 1, 2, ...
[[vk::binding(2)]]
StructuredBuffer<float> float_counting;

static const int kRecord = 32;  // The number of elements that a lane holds, then each of them.

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main() {
  if (subgroup_index() != 0)
    return;
  let weights = WeightMatrix.Load<linalg.CoopMatMatrixLayout.RowMajor>(half_counting, 0, kBlock);
  let pixels = PixelMatrix.Load<linalg.CoopMatMatrixLayout.RowMajor>(half_counting, 0, kColumns);
#ifdef HALF_SUMS
  let sums = SumMatrix.Load<linalg.CoopMatMatrixLayout.RowMajor>(half_counting, 0, kColumns);
#else
  let sums = SumMatrix.Load<linalg.CoopMatMatrixLayout.RowMajor>(float_counting, 0, kColumns);
#endif
  let product = multiply_add(weights, pixels, sums);
  const uint start = WaveGetLaneIndex() * 4 * kRecord;
  report[start] = WeightMatrix.GetLength();
  report[start + kRecord] = PixelMatrix.GetLength();
  report[start + 2 * kRecord] = SumMatrix.GetLength();
  for (uint i = 0; i < kRecord - 1; ++i) {
    if (i < WeightMatrix.GetLength())
      report[start + 1 + i] = weights[i];
    if (i < PixelMatrix.GetLength())
      report[start + kRecord + 1 + i] = pixels[i];
    if (i < SumMatrix.GetLength())
      report[start + 2 * kRecord + 1 + i] = sums[i];
    if (i < SumMatrix.GetLength())
      report[start + 3 * kRecord + 1 + i] = product[i];
  }
}

// As grid_probe.slang, for matrices of bytes that are given whole.
import lane_grid;
import staged_bytes;

[[vk::binding(0)]]
RWStructuredBuffer<int> sums;
[[vk::binding(1)]]
StructuredBuffer<uint4> factors;  // The left matrix by rows, then the right by columns.

[shader("compute")]
[numthreads(kLanes, 1, 1)]
void main() {
  const int sum_count = kLaneRows * kLaneColumns;
  for (int index = lane_index(); index < (kMatrixRows + kMatrixColumns) * kMatrixDepth / 16; index += kLanes)
    stage_run(index, factors[index]);
  GroupMemoryBarrierWithGroupSync();
  const Product product = add_product(staged_left(0, kMatrixDepth),
                                      staged_right(kMatrixRows * kMatrixDepth, kMatrixDepth), Product(1));
  [ForceUnroll]
  for (int i = 0; i < sum_count; ++i)
    sums[lane_index() * sum_count + i] = Product.GetLength() == sum_count ? product[i] : 0;
}

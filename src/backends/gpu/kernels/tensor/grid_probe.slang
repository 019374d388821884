// Multiplies two matrices whose elements are given lane by lane. backends/gpu/lane_grid.cpp makes them and
// checks the result.
import lane_grid;

[[vk::binding(0)]]
RWStructuredBuffer<int> sums;
[[vk::binding(1)]]
StructuredBuffer<int> factors;  // For each lane, its share of the left matrix by rows, then of the right.

[shader("compute")]
[numthreads(kLanes, 1, 1)]
void main() {
  const int left_count = kLaneRows * kLaneDepth;
  const int right_count = kLaneDepth * kLaneInputs;
  const int sum_count = kLaneRows * kLaneColumns;
  const bool fits = (Left.GetLength() == left_count) & (Right.GetLength() == right_count) &
                    (Product.GetLength() == sum_count);
  const int first = lane_index() * (left_count + right_count);
  Left left = Left(Element(0));
  Right right = Right(Element(0));
  if (fits) {
    [ForceUnroll]
    for (int i = 0; i < left_count; ++i)
      left[left_index(i / kLaneDepth, i % kLaneDepth)] = Element(Sum(factors[first + i]));
    [ForceUnroll]
    for (int i = 0; i < right_count; ++i) right[i] = Element(Sum(factors[first + left_count + i]));
  }
  const Product product = add_product(left, right, Product(Sum(1)));
  [ForceUnroll]
  for (int i = 0; i < sum_count; ++i) sums[lane_index() * sum_count + i] = fits ? int(product[i]) : 0;
}

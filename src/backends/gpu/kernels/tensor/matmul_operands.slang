// work::MatMul's side of the product kernels, which call its second input the weights. A batch is a place in
// the walk over the leading axes.
import elements;
import epilogue;
import output;
import walk;
import words;

struct Parameters {
  int rows;
  int columns;
  int depth;
  uint workgroups;
  int2 input_strides;   // Of rows, and along the depth.
  int2 weight_strides;  // Along the depth, and of columns.
  float2 activation;
  int output_stride;
  int residual_stride;
  int4 unused[3];
  uint4 addresses[2];
};
#include "declare_launch.slang"

[[vk::binding(1)]]
ByteAddressBuffer first;
[[vk::binding(2)]]
ByteAddressBuffer second;
[[vk::binding(3)]]
ByteAddressBuffer residuals;

[vk::constant_id(24)]
const int kHasRaggedDepth = 0;

typealias Batch = Record;
typealias Row = int;
struct Columns {};

Batch locate_batch(uint number) { return locate_stored(number, 0, kRank, 1).offsets; }
Row locate_row(Batch batch, int row) {
  return batch.at(1) + min(row, launch.rows - 1) * launch.input_strides.x;
}

int depth_quads() { return (launch.depth + 3) / 4; }
int column_quads() { return (launch.columns + 3) / 4; }

Run columns_at(int place, int stride, int quad) {
  const int column = 4 * min(quad, column_quads() - 1);
  return { place + column * stride, stride, kIsRagged != 0 ? min(4, launch.columns - column) : 4 };
}

[ForceInline]
Words load_inputs(Row row, int quad) {
  const Run run = { row + 4 * quad * launch.input_strides.y, launch.input_strides.y,
                    kHasRaggedDepth != 0 ? min(4, launch.depth - 4 * quad) : 4 };
  if (quad >= depth_quads())
    return 0;
  return select(run.has(), load_words(first, 1, run), Words(0));
}

[ForceInline]
Words load_weights(Batch batch, int word, int quad) {
  if (word >= launch.depth)
    return 0;
  return load_words(second, 2,
                    columns_at(batch.at(2) + word * launch.weight_strides.x, launch.weight_strides.y, quad));
}

Columns load_columns(Batch batch, int quad) { return {}; }
float4 with_total(float4 sums, int total, Columns columns) { return sums; }

[ForceInline]
float4 load_residual(Batch batch, int row, int quad) {
  if (kResidual == 0)
    return 0;
  return load_floats(residuals, 3,
                     columns_at(batch.at(3) + min(row, launch.rows - 1) * launch.residual_stride, 1, quad));
}

[ForceInline]
void finish(Batch batch, int row, int quad, float4 sums, Columns columns, float4 residual) {
  if ((row < launch.rows) & (quad < column_quads())) {
    store_floats(columns_at(batch.at(0) + row * launch.output_stride, 1, quad),
                 apply_epilogue(sums, residual, launch.activation));
  }
}

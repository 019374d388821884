// What is particular to work::Conv: its loads, and what follows its sums.
import conv_launch;
import elements;
import epilogue;
import halves;
import output;
import words;

[[vk::binding(2)]]
ByteAddressBuffer residuals;

[vk::constant_id(6)]
const int kHasHalfWeights = 0;
[vk::constant_id(24)]
const int kHasRaggedChannels = 0;

static const int kQuadChannels = 4;

[ForceInline]
Words load_channels(int place, int left, bool is_inside) {
  const Run run = { place, 1, kHasRaggedChannels != 0 ? min(4, left) : 4 };
  if (!is_inside)
    return 0;
  return select(run.has(), load_words(source, 1, run), Words(0));
}

Words stored_weights(int index) {
#ifdef HALVES
  return weights.LoadAligned<uint2>(launch.weights_start + 8 * index).xxyy >> uint4(0, 16, 0, 16);
#else
  if (kHasHalfWeights != 0)
    return widen_halves(weights.LoadAligned<uint2>(launch.weights_start + 8 * index));
  return asfloat(weights.LoadAligned<uint4>(launch.weights_start + 16 * index));
#endif
}

struct Columns {
  float4 biases;
};

Columns load_columns(int group, int quad) {
  return { asfloat(weights.LoadAligned<uint4>(16 * record_of(group, quad))) };
}

float4 with_total(float4 sums, int total, Columns columns) { return sums; }

[ForceInline]
float4 load_residual(int group, int row, int quad) {
  if (kResidual == 0)
    return 0;
  return load_floats(residuals, 2,
                     columns_at(place_of_row(launch.residual, min(row, launch.rows - 1)), group, quad));
}

[ForceInline]
void store_sums(Run run, float4 sums, Columns columns, float4 residual, bool exists) {
  const float4 result = apply_epilogue(sums + columns.biases, residual, asfloat(launch.limits));
  if (exists)
    store_floats(run, result);
}

// What both attention kernels are told. The walk is over the leading axes.
import elements;
import walk;

struct Parameters {
  int queries;
  int keys;
  int depth;
  int width;         // Of the values and the output.
  int4 row_strides;  // For slots 0 to 3.
  float scale;
  int bias_run;
  uint workgroups;
  int padding_start;     // Where the weights' range has 16 bytes of zeros.
  int4 bias_strides[2];  // Of queries, of runs of keys, and within those.
  uint4 zeros;
  uint4 addresses[2];
};
#include "declare_launch.slang"

[[vk::binding(3)]]
ByteAddressBuffer values;
[[vk::binding(4)]]
ByteAddressBuffer first_bias;
[[vk::binding(5)]]
ByteAddressBuffer second_bias;

[vk::constant_id(5)]
const int kBiasCount = 0;
// These two and kMaskingBias are op::Attention's.
[vk::constant_id(6)]
const int kBiasMasks = 0;
[vk::constant_id(10)]
const int kZeroesNan = 0;

static const float kMaskingBias = -1e30;
static const float kLowestFloat = -3.40282346e38;

[ForceInline]
float load_bias(ByteAddressBuffer source, int index, Record head, int3 position) {
  const int3 moves = position * launch.bias_strides[index].xyz;
  return load_floats(source, 4 + index, { head.at(4 + index) + moves.x + (moves.y + moves.z), 0, 1 }).x;
}

// A query or a key past the last is the last.
[ForceInline]
float biases_at(Record head, int query, int key) {
  const uint known = uint(min(key, launch.keys - 1));
  const uint run = known / uint(launch.bias_run);
  const int3 position = { min(query, launch.queries - 1), int(run), int(known) - int(run) * launch.bias_run };
  float sum = 0;
  if (kBiasCount > 0)
    sum = load_bias(first_bias, 0, head, position);
  if (kBiasCount > 1)
    sum += load_bias(second_bias, 1, head, position);
  return sum;
}

[ForceInline]
float with_biases(float score, Record head, int query, int key) {
  const float bias = biases_at(head, query, key);
  return (kBiasMasks != 0) & (bias < kMaskingBias) ? bias : score + bias;
}

// For a row past the last, the last.
int row_place(Record head, int slot, int row) {
  return head.at(slot) + min(row, (slot < 2 ? launch.queries : launch.keys) - 1) * launch.row_strides[slot];
}

// The result, in `count` columns from `column`, of a query whose softmax is NaN. Where op::Attention gives
// each value the weight 0, only a value that is not finite still makes it NaN.
[ForceInline]
float4 without_softmax(Record head, int query, int column, int count) {
  if ((kZeroesNan == 0) & (kBiasCount == 0))
    return not_a_number();
  bool4 is_spoilt = false;
  [loop]
  for (int key = 0; (key < launch.keys) & !all(is_spoilt); ++key) {
    is_spoilt =
        is_spoilt | !is_finite(load_floats(values, 3, { row_place(head, 3, key) + column, 1, count }));
    if (kZeroesNan == 0)
      is_spoilt = is_spoilt | (asuint(biases_at(head, query, key)) != asuint(minus_infinity()));
  }
  return select(is_spoilt, not_a_number(), 0.0);
}

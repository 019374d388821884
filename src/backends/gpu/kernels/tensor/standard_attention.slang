// work::Attention of halves on standard matrices, with a running softmax. A workgroup makes 64 columns of the
// output for 32 queries, and takes 64 keys at a time. Operands and sums take turns in shared memory. Four
// threads share a query, and each has every fourth quad of its scores and of its columns.
import attention_launch;
import elements;
import output;
import staged_product;
import walk;

[[vk::binding(1)]]
ByteAddressBuffer queries;
[[vk::binding(2)]]
ByteAddressBuffer keys;

static const int kQueries = 32;
static const int kSide = 64;  // Keys, columns and depth at a time.
// The spare elements put a matrix's rows in different banks.
static const int kPitch = kSide / 4 + 2;
static const int kSumPitch = kSide + 8;
static const int kFirstRight = kQueries * kPitch;
// Past all else, a unit for each thread.
static const int kFirstExchanged = kStagedUnits - kMatrixThreads;

// Shares fill the range of halves, and none rounds to 0, which would turn an infinite value into NaN.
static const float kWholeShare = 32768;
static const float kLeastShare = 1.0 / 16384;

static Record head;
static int thread;

Run run_at(int slot, int row, int column, int length) {
  return { row_place(head, slot, row) + column, 1, kIsRagged != 0 ? min(4, length - column) : 4 };
}

// Stages 32 rows from `first_row`. They are zeros from `end_row` on: an infinity would become NaN under the
// weight 0. All loads come before the first store, so that their latencies overlap.
[ForceInline]
void stage_rows(int first_unit, ByteAddressBuffer source, int slot, int first_row, int end_row,
                int first_column, int length) {
  const int column = first_column + thread % 16 * 4;
  uint2 held[4];
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) {
    const int row = first_row + thread / 16 + 8 * i;
    const Run run = run_at(slot, row, column, length);
    held[i] = 0;
    if ((column < length) & (row < end_row))
      held[i] = join_halves(select(run.has(), load(source, slot, run).low, 0));
  }
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) staged[first_unit + (thread / 16 + 8 * i) * kPitch + thread % 16] = held[i];
}

int own_column(int quad) { return 16 * quad + thread % 4 * 4; }
float4 own_sums(int quad) { return staged_sums(thread / 4 * kSumPitch + own_column(quad)); }

// What the four threads of a query have.
[ForceInline]
float4 exchanged(float mine) {
  staged[kFirstExchanged + thread] = asuint(mine);
  GroupMemoryBarrierWithGroupSync();
  const int first = kFirstExchanged + (thread & ~3);
  return asfloat(uint4(staged[first].x, staged[first + 1].x, staged[first + 2].x, staged[first + 3].x));
}

float largest_of(float4 x) { return max(max(x.x, x.y), max(x.z, x.w)); }

[ForceInline]
void stage_scores(int subgroup, int first_query, int first_key) {
  SubgroupSums scores;
  clear(scores);
  [loop]
  for (int depth = 0; depth < launch.depth; depth += kSide) {
    GroupMemoryBarrierWithGroupSync();
    stage_rows(0, queries, 1, first_query, launch.queries, depth, launch.depth);
    [ForceUnroll]
    for (int row = 0; row < kSide; row += 32)
      stage_rows(kFirstRight + row * kPitch, keys, 2, first_key + row, launch.keys, depth, launch.depth);
    GroupMemoryBarrierWithGroupSync();
    add_staged<true>(scores, subgroup, { 0, kPitch }, { kFirstRight, kPitch }, kSide / 4);
  }
  stage_sums(scores, subgroup, kSumPitch);
}

// Of the staged shares.
[ForceInline]
void stage_weighted_values(int subgroup, int first_key, int first_column) {
  [ForceUnroll]
  for (int row = 0; row < kSide; row += 32)
    stage_rows(kFirstRight + row * kPitch, values, 3, first_key + row, launch.keys, first_column,
               launch.width);
  GroupMemoryBarrierWithGroupSync();
  SubgroupSums weighted;
  clear(weighted);
  add_staged<false>(weighted, subgroup, { 0, kPitch }, { kFirstRight, kPitch }, kSide / 4);
  stage_sums(weighted, subgroup, kSumPitch);
}

float4 finished_scores(float4 products, int query, int first_key) {
  float4 scores = products * launch.scale;
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) scores[i] = with_biases(scores[i], head, query, first_key + i);
  return select(first_key + int4(0, 1, 2, 3) < launch.keys, scores, minus_infinity());
}

[shader("compute")]
[numthreads(kMatrixThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  const uint number = group_number(group);
  if (number >= launch.workgroups)
    return;
  thread = int(index % kMatrixThreads);
  const int subgroup = working_subgroup(index);
  const uint across = uint((launch.width + kSide - 1) / kSide);
  const uint down = uint((launch.queries + kQueries - 1) / kQueries);
  head = locate_stored(number / across / down, 0, kRank, 1).offsets;
  const int first_query = int(number / across % down) * kQueries;
  const int first_column = int(number % across) * kSide;
  const int query = first_query + thread / 4;

  float largest = kLowestFloat;
  float total = 0;
  float4 sums[4] = {};
  [loop]
  for (int first_key = 0; first_key < launch.keys; first_key += kSide) {
    stage_scores(subgroup, first_query, first_key);
    float4 scores[4];
    float4 raised = largest;
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) {
      scores[i] = finished_scores(own_sums(i), query, first_key + own_column(i));
      raised = max(raised, scores[i]);
    }
    const float before = largest;
    largest = largest_of(exchanged(largest_of(raised)));
    const float fading = exp(before - largest);
    total *= fading;
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) {
      float4 shares = kWholeShare * exp(scores[i] - largest);
      total += dot(shares, 1);
      shares = select(shares > 0, max(shares, kLeastShare), shares);
      staged[thread / 4 * kPitch + own_column(i) / 4] =
          uint2(pair_bits(half2(shares.xy)), pair_bits(half2(shares.zw)));
    }
    stage_weighted_values(subgroup, first_key, first_column);
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) sums[i] = sums[i] * fading + own_sums(i);
  }
  total = dot(exchanged(total), 1);
  [loop]
  for (int i = 0; i < 4; ++i) {
    const int column = first_column + own_column(i);
    if ((query < launch.queries) & (column < launch.width)) {
      const Run run = run_at(0, query, column, launch.width);
      float4 result = sums[0] / (total == 0 ? 1 : total);
      if (is_nan(float4(total)).x)
        result = without_softmax(head, query, column, run.count);
      store_floats(run, result);
    }
    sums = { sums[1], sums[2], sums[3], sums[0] };
  }
}

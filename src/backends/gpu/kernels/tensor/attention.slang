// work::Attention with a running softmax. A workgroup makes 64 columns of the output for 32 queries, and
// takes 64 keys at a time through shared memory. A thread has four queries, by four keys or by four columns.
import attention_launch;
import elements;
import output;
import walk;

[[vk::binding(1)]]
ByteAddressBuffer queries;
[[vk::binding(2)]]
ByteAddressBuffer keys;

static const int kThreads = 128;
static const int kQueries = 32;
static const int kKeys = 64;
static const int kColumns = 64;
static const int kAcross = 16;  // The threads that share four queries.
// The spare elements keep neighbouring threads in different banks.
static const int kKeyPitch = kKeys + 2;
static const int kSharePitch = kKeys + 1;

// 16 of the depth of the keys and then the queries; or the values of 16 keys.
groupshared float4 staged[4 * kKeyPitch + 4 * kQueries];
// For each four queries, each key's share; or each thread's part of a maximum or a total.
groupshared float4 shares[kQueries / 4 * kSharePitch];

static Record head;
static int thread;
static float4 next_operands[3];
static float4 next_values[2];
static float4 scores[4];  // For each key, the four queries.
static float4 sums[4];    // For each query, the four columns.

Run run_at(int slot, int row, int column, int length) {
  return { row_place(head, slot, row) + column, 1, kIsRagged != 0 ? min(4, length - column) : 4 };
}

[ForceInline]
float4 read(ByteAddressBuffer source, int slot, int row, int column, int length) {
  if (column >= length)
    return 0;
  const Run run = run_at(slot, row, column, length);
  return select(run.has(), load_floats(source, slot, run), 0.0);
}

[ForceInline]
void fetch_operands(int first_query, int first_key, int depth) {
  const int column = depth + thread % 4 * 4;
  [ForceUnroll]
  for (int i = 0; i < 2; ++i)
    next_operands[i] = read(keys, 2, first_key + thread / 4 + 32 * i, column, launch.depth);
  next_operands[2] = read(queries, 1, first_query + thread / 4, column, launch.depth);
}

// Past the last key they are zeros: its own infinity would become NaN under the weight 0.
[ForceInline]
void fetch_values(int first_key, int column) {
  [ForceUnroll]
  for (int i = 0; i < 2; ++i) {
    const int key = first_key + thread / kAcross + 8 * i;
    next_values[i] = read(values, 3, key, column, key < launch.keys ? launch.width : 0);
  }
}

[ForceInline]
void find_scores(int first_query, int first_key) {
  [ForceUnroll]
  for (int k = 0; k < 4; ++k) scores[k] = 0;
  [loop]
  for (int depth = 0; depth < launch.depth; depth += 16) {
    GroupMemoryBarrierWithGroupSync();
    [ForceUnroll]
    for (int i = 0; i < 2; ++i) staged[thread % 4 * kKeyPitch + thread / 4 + 32 * i] = next_operands[i];
    staged[4 * kKeyPitch + thread] = next_operands[2];
    GroupMemoryBarrierWithGroupSync();
    const bool is_last = depth + 16 >= launch.depth;
    fetch_operands(first_query, is_last ? first_key + kKeys : first_key, is_last ? 0 : depth + 16);
    for (int quad = 0; quad < 4; ++quad) {
      float4 mine[4];
      [ForceUnroll]
      for (int q = 0; q < 4; ++q) mine[q] = staged[4 * kKeyPitch + (thread / kAcross * 4 + q) * 4 + quad];
      [ForceUnroll]
      for (int k = 0; k < 4; ++k) {
        const float4 key = staged[quad * kKeyPitch + thread % kAcross + k * kAcross];
        [ForceUnroll]
        for (int i = 0; i < 4; ++i)
          scores[k] = mad(float4(mine[0][i], mine[1][i], mine[2][i], mine[3][i]), float4(key[i]), scores[k]);
      }
    }
  }
  [ForceUnroll]
  for (int k = 0; k < 4; ++k) {
    const int key = first_key + thread % kAcross + k * kAcross;
    scores[k] *= launch.scale;
    [unroll]
    for (int q = 0; q < 4; ++q)
      scores[k][q] = with_biases(scores[k][q], head, first_query + thread / kAcross * 4 + q, key);
    scores[k] = key < launch.keys ? scores[k] : float4(minus_infinity());
  }
}

// Over the threads that share four queries. A barrier must come before this and before the next write to
// `shares`.
[ForceInline]
float4 combine_across(float4 mine, bool finds_largest) {
  const int first = thread / kAcross * kSharePitch;
  shares[first + thread % kAcross] = mine;
  GroupMemoryBarrierWithGroupSync();
  float4 all = shares[first];
  for (int i = 1; i < kAcross; ++i)
    all = finds_largest ? max(all, shares[first + i]) : all + shares[first + i];
  return all;
}

[ForceInline]
void add_values(int first_key, int column) {
  const int first = thread / kAcross * kSharePitch;
  [loop]
  for (int part = 0; part < 4; ++part) {
    GroupMemoryBarrierWithGroupSync();
    shares[first + part * kAcross + thread % kAcross] = scores[0];
    [ForceUnroll]
    for (int k = 0; k < 3; ++k) scores[k] = scores[k + 1];
    [ForceUnroll]
    for (int i = 0; i < 2; ++i) staged[thread + i * kThreads] = next_values[i];
    GroupMemoryBarrierWithGroupSync();
    fetch_values(first_key + (part + 1) * kAcross, column);
    for (int key = 0; key < kAcross; ++key) {
      const float4 share = shares[first + part * kAcross + key];
      const float4 value = staged[key * kAcross + thread % kAcross];
      [ForceUnroll]
      for (int q = 0; q < 4; ++q) sums[q] = mad(float4(share[q]), value, sums[q]);
    }
  }
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  const uint number = group_number(group);
  if (number >= launch.workgroups)
    return;
  thread = int(index % kThreads);
  const uint across = uint((launch.width + kColumns - 1) / kColumns);
  const uint down = uint((launch.queries + kQueries - 1) / kQueries);
  head = locate_stored(number / across / down, 0, kRank, 1).offsets;
  const int first_query = int(number / across % down) * kQueries;
  const int column = int(number % across) * kColumns + thread % kAcross * 4;

  float4 largest = kLowestFloat;
  float4 totals = 0;
  [ForceUnroll]
  for (int q = 0; q < 4; ++q) sums[q] = 0;
  fetch_operands(first_query, 0, 0);
  fetch_values(0, column);
  [loop]
  for (int first_key = 0; first_key < launch.keys; first_key += kKeys) {
    find_scores(first_query, first_key);
    const float4 raised =
        combine_across(max(max(max(scores[0], scores[1]), max(scores[2], scores[3])), largest), true);
    const float4 fading = exp(largest - raised);
    largest = raised;
    totals *= fading;
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) {
      sums[i] *= fading[i];
      scores[i] = exp(scores[i] - largest);
      totals += scores[i];
    }
    add_values(first_key, column);
  }
  GroupMemoryBarrierWithGroupSync();
  totals = combine_across(totals, false);
  [ForceUnroll]
  for (int q = 0; q < 4; ++q) {
    const int query = first_query + thread / kAcross * 4 + q;
    if ((query < launch.queries) & (column < launch.width)) {
      const Run run = run_at(0, query, column, launch.width);
      float4 result = sums[q] / (totals[q] == 0 ? 1 : totals[q]);
      if (is_nan(totals)[q])
        result = without_softmax(head, query, column, run.count);
      store_floats(run, result);
    }
  }
}

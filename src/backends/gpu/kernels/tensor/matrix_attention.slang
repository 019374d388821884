// work::Attention on cooperative matrices, with a running softmax. A subgroup has kQueryTiles matrices of
// queries and takes every kSlices-th block of keys; the slices meet in shared memory at the end.
//
// A lane's scores are its own share of the next left matrix, so they never leave its registers. Its addresses
// are the queries', the keys', the values' and the weights'.
import activation;
import addresses;
import attention_launch;
import elements;
import lane_grid;
import output;
import pieces;
import walk;

// Only for mending a NaN.
[[vk::binding(1)]]
ByteAddressBuffer bound_queries;
[[vk::binding(2)]]
ByteAddressBuffer bound_keys;

[vk::constant_id(8)]
const int kQueryTiles = 2;
[vk::constant_id(9)]
const int kKeySteps = 2;  // A block of keys is this many times a matrix's depth.
[vk::constant_id(11)]
const int kSlices = 4;
[vk::constant_id(12)]
const int kDepth = 64;
[vk::constant_id(29)]
const int kChunks = 2;  // Of kAcross runs, which cover the depth.
// The values' columns are cut into slabs, of which a lane loads kValueRun columns: 4 or 8.
[vk::constant_id(13)]
const int kSlabs = 1;
[vk::constant_id(14)]
const int kValueRun = 8;
// Whether the scale waits until it can join the exponent's own factor. That needs it positive, and no bias.
[vk::constant_id(7)]
const int kScalesLate = 0;

static const int kSubgroups = 4;
static const int kStepTiles = kMatrixDepth / kMatrixColumns;
static const int kSlabPitch = kDown * 8 + 1;

groupshared float2 statistics[kSubgroups * kQueryTiles * kMatrixRows];
groupshared float partials[kSubgroups * kMatrixRows * kSlabPitch];

static Record head;
static Left queries[kQueryTiles * kChunks * kSteps];
static uint4 key_runs[kKeySteps * kStepTiles * kLaneInputs * kChunks];
static uint4 value_runs[kKeySteps * kLaneDepth * kSlabs];
static float
    scores[kQueryTiles * kLaneRows * kKeySteps * kLaneDepth];  // For each of a lane's queries, its keys.
static Product sums[kQueryTiles * kSlabs * kValueRun];
static float largest[kQueryTiles * kLaneRows];
static float totals[kQueryTiles * kLaneRows];

int lane_keys() { return kKeySteps * kLaneDepth; }
int value_tiles() { return kSlabs * kValueRun / kLaneInputs; }
float exponent_factor() { return kScalesLate != 0 ? launch.scale * kLog2E : kLog2E; }

// The lane's query or key of this index, from the first of the subgroup's.
int query_at(int index) { return index * kDown + lane_down(); }
int key_at(int index) {
  return index / kLaneColumns * kMatrixColumns + lane_across() * kLaneColumns + index % kLaneColumns;
}

// The last block is moved back to end at the last key, so that only a lone short block repeats a key.
int block_start(int first_key) { return max(min(first_key, launch.keys - kKeySteps * kMatrixDepth), 0); }

// `start` rows after the lane's `row`.
[ForceInline]
uint4 fetch_run(uint2 address, int slot, int start, int row, int chunk) {
  const int depth = (chunk * kAcross + lane_across()) * kRunElements;
  const bool exists = ((chunk + 1) * kAcross * kRunElements <= kDepth) | (depth < kDepth);
  const uint mine = uint(row_place(head, slot, row)) / kRunElements + lane_across();
  uint4* runs = (uint4*)words_at(address) + (mine + uint(start * (launch.row_strides[slot] >> 3)));
  return loadAligned<16>(exists ? runs + chunk * kAcross
                                : (uint4*)(words_at(launch.addresses[1].zw) + launch.padding_start / 4));
}

[ForceInline]
void load_queries(int first_query) {
  [unroll]
  for (int i = 0; i < kQueryTiles * kChunks; ++i) {
    uint4 runs[kLaneRows];
    [ForceUnroll]
    for (int row = 0; row < kLaneRows; ++row) {
      // Without the zero, NVIDIA's driver keeps the words as they were loaded, and reorders them for each
      // block.
      runs[row] = fetch_run(launch.addresses[0].xy, 1, 0,
                            first_query + query_at(i / kChunks * kLaneRows + row), i % kChunks) ^
                  launch.zeros.x;
    }
    [unroll]
    for (int step = 0; step < kSteps; ++step) {
      Left matrix = Left(0.0h);
      [ForceUnroll]
      for (int j = 0; j < kLaneRows * kLaneDepth; ++j) {
        const int depth = step * kLaneDepth + j % kLaneDepth;
        matrix[left_index(j / kLaneDepth, j % kLaneDepth)] =
            element_of(runs[j / kLaneDepth][depth / 2], depth);
      }
      queries[i * kSteps + step] = matrix;
    }
  }
}

[ForceInline]
void fetch_keys(int first_key) {
  [unroll]
  for (int i = 0; i < kKeySteps * kStepTiles * kLaneInputs * kChunks; ++i) {
    const int index = i / kChunks;
    const int key = index / kLaneInputs * kMatrixColumns + lane_down() * kLaneInputs + index % kLaneInputs;
    key_runs[i] = fetch_run(launch.addresses[0].zw, 2, block_start(first_key), key, i % kChunks);
  }
}

// Columns past the last repeat others, and are not stored.
[ForceInline]
void fetch_values(int first_key) {
  uint* base = words_at(launch.addresses[1].xy);
  [unroll]
  for (int i = 0; i < kKeySteps * kLaneDepth * kSlabs; ++i) {
    const int column = min((i % kSlabs * kDown + lane_down()) * kValueRun, launch.width - kValueRun);
    const uint mine = uint(row_place(head, 3, key_at(i / kSlabs)) + column);
    const uint moved = uint(block_start(first_key) * (launch.row_strides[3] >> 3));
    if (kValueRun == kRunElements)
      value_runs[i] = loadAligned<16>((uint4*)base + (mine / kRunElements + moved));
    else
      value_runs[i] = loadAligned<8>((uint2*)base + (mine / 4 + 2 * moved)).xyxy;
  }
}

[ForceInline]
void find_scores(int first_key) {
  const int start = block_start(first_key);
  [unroll]
  for (int tile = 0; tile < kKeySteps * kStepTiles; ++tile) {
    // Keys that belong to another block start at minus infinity. A branch would cost more.
    Product mask = Product(0.0);
    [ForceUnroll]
    for (int i = 0; i < kLaneRows * kLaneColumns; ++i) {
      const uint key = uint(start - first_key + key_at(tile * kLaneColumns + i % kLaneColumns));
      mask[i] = key < uint(launch.keys - first_key) ? 0 : minus_infinity();
    }
    Product products[kQueryTiles];
    [unroll]
    for (int q = 0; q < kQueryTiles; ++q) products[q] = mask;
    [unroll]
    for (int step = 0; step < kChunks * kSteps; ++step) {
      Right keys = Right(0.0h);
      [ForceUnroll]
      for (int i = 0; i < kLaneDepth * kLaneInputs; ++i) {
        const int depth = step % kSteps * kLaneDepth + i % kLaneDepth;
        const uint4 run = key_runs[(tile * kLaneInputs + i / kLaneDepth) * kChunks + step / kSteps];
        keys[right_index(i % kLaneDepth, i / kLaneDepth)] = element_of(run[depth / 2], depth);
      }
      [unroll]
      for (int q = 0; q < kQueryTiles; ++q)
        products[q] = add_product(queries[q * kChunks * kSteps + step], keys, products[q]);
    }
    [unroll]
    for (int i = 0; i < kQueryTiles * kLaneRows * kLaneColumns; ++i) {
      const int query = i / kLaneColumns;
      scores[query * lane_keys() + tile * kLaneColumns + i % kLaneColumns] =
          products[query / kLaneRows][sum_index(query % kLaneRows, i % kLaneColumns)];
    }
  }
}

[ForceInline]
void adjust_scores(int first_query, int first_key) {
  [unroll]
  for (int i = 0; i < kQueryTiles * kLaneRows * kKeySteps * kLaneDepth; ++i) {
    const int key = block_start(first_key) + key_at(i % lane_keys());
    const float score =
        with_biases(scores[i] * launch.scale, head, first_query + query_at(i / lane_keys()), key);
    scores[i] = (key >= first_key) & (key < launch.keys) ? score : minus_infinity();
  }
}

float combine_across(float value, bool finds_largest) {
  [ForceUnroll]
  for (int reach = 1; reach < kAcross; reach *= 2) {
    const float other = WaveShuffle(value, lane_index() ^ reach);
    value = finds_largest ? max(value, other) : value + other;
  }
  return value;
}

// For every block: skipping it where no maximum grew costs as much in moves between registers.
[ForceInline]
void raise_maxima() {
  [unroll]
  for (int query = 0; query < kQueryTiles * kLaneRows; ++query) {
    float top = largest[query];
    [unroll]
    for (int key = 0; key < kKeySteps * kLaneDepth; ++key) top = max(top, scores[query * lane_keys() + key]);
    const float raised = combine_across(top, true);
    const float fading = exp2((largest[query] - raised) * exponent_factor());
    largest[query] = raised;
    totals[query] *= fading;
    [unroll]
    for (int i = 0; i < kSlabs * kValueRun / kLaneInputs * kLaneColumns; ++i) {
      const int tile = query / kLaneRows * value_tiles() + i / kLaneColumns;
      const int index = sum_index(query % kLaneRows, i % kLaneColumns);
      sums[tile][index] = sums[tile][index] * fading;
    }
  }
}

float share_of(float score, float top) {
  const float factor = exponent_factor();
  return exp2(kScalesLate != 0 ? mad(score, factor, -top * factor) : (score - top) * factor);
}

[ForceInline]
void add_values() {
  [unroll]
  for (int step = 0; step < kKeySteps; ++step) {
    Left shares[kQueryTiles];
    [unroll]
    for (int q = 0; q < kQueryTiles; ++q) {
      shares[q] = Left(0.0h);
      [ForceUnroll]
      for (int i = 0; i < kLaneRows * kLaneDepth; ++i) {
        const int query = q * kLaneRows + i / kLaneDepth;
        const float share =
            share_of(scores[query * lane_keys() + step * kLaneDepth + i % kLaneDepth], largest[query]);
        totals[query] += share;
        shares[q][left_index(i / kLaneDepth, i % kLaneDepth)] = half(share);
      }
    }
    [unroll]
    for (int tile = 0; tile < kSlabs * kValueRun / kLaneInputs; ++tile) {
      Right right = Right(0.0h);
      [ForceUnroll]
      for (int i = 0; i < kLaneDepth * kLaneInputs; ++i) {
        const int column = tile * kLaneInputs + i / kLaneDepth;
        const uint4 run = value_runs[(step * kLaneDepth + i % kLaneDepth) * kSlabs + column / kValueRun];
        right[right_index(i % kLaneDepth, i / kLaneDepth)] = element_of(run[column % kValueRun / 2], column);
      }
      [unroll]
      for (int q = 0; q < kQueryTiles; ++q)
        sums[q * value_tiles() + tile] = add_product(shares[q], right, sums[q * value_tiles() + tile]);
    }
  }
}

// Leaves in `totals` what this slice's sums are multiplied by.
[ForceInline]
void weigh_slices(int subgroup) {
  const int rows = kQueryTiles * kMatrixRows;
  [unroll]
  for (int query = 0; query < kQueryTiles * kLaneRows; ++query) {
    const float total = combine_across(totals[query], false);
    if (lane_across() == 0)
      statistics[subgroup * rows + query_at(query)] = float2(largest[query], total);
  }
  GroupMemoryBarrierWithGroupSync();
  [unroll]
  for (int query = 0; query < kQueryTiles * kLaneRows; ++query) {
    const int first = subgroup / kSlices * kSlices * rows + query_at(query);
    float top = largest[query];
    [unroll]
    for (int slice = 0; slice < kSlices; ++slice) top = max(top, statistics[first + slice * rows].x);
    float total = 0;
    [unroll]
    for (int slice = 0; slice < kSlices; ++slice)
      total += statistics[first + slice * rows].y *
               exp2((statistics[first + slice * rows].x - top) * exponent_factor());
    totals[query] = total == 0 ? 0 : exp2((largest[query] - top) * exponent_factor()) / total;
  }
}

// One score, as `scores` has it.
[ForceInline]
float score_of(int query, int key) {
  float score = 0;
  [loop]
  for (int depth = 0; depth < launch.depth; depth += 4) {
    score += dot(load_floats(bound_queries, 1, { row_place(head, 1, query) + depth, 1, 4 }),
                 load_floats(bound_keys, 2, { row_place(head, 2, key) + depth, 1, 4 }));
  }
  return kScalesLate != 0 ? score : with_biases(score * launch.scale, head, query, key);
}

// The slow path for a result with a NaN, which keeps the loop over keys free of checks. That loop turns an
// infinite value into NaN where a key is repeated with the weight 0, or its share is too small for a half.
// `row` counts from the subgroup's first query.
[ForceInline]
float4 mended(float4 result, int subgroup, int row, int query, int column) {
  const int rows = kQueryTiles * kMatrixRows;
  float top = kLowestFloat;
  float total = 0;
  [unroll]
  for (int slice = 0; slice < kSlices; ++slice) {
    const float2 own = statistics[(subgroup / kSlices * kSlices + slice) * rows + row];
    top = max(top, own.x);
    total += own.y;
  }
  if (is_nan(total).x)
    return without_softmax(head, query, column, 4);

  // Finite values cannot change such a sum.
  float4 sum = 0;
  [loop]
  for (int key = 0; (key < launch.keys) & any(is_nan(result) & !is_nan(sum)); ++key) {
    const float4 value = load_floats(values, 3, { row_place(head, 3, key) + column, 1, 4 });
    if (!all(is_finite(value)))
      sum += select(is_finite(value), 0.0, share_of(score_of(query, key), top) * value);
  }
  return select(is_nan(result), sum, result);
}

[ForceInline]
void write_slab(int subgroup, int first_query, int q, int slab) {
  const int slab_tiles = kValueRun / kLaneInputs;
  [unroll]
  for (int i = 0; i < kValueRun / kLaneInputs * kLaneRows * kLaneColumns; ++i) {
    const int tile = i % slab_tiles;
    const int row = i / slab_tiles / kLaneColumns;
    const int own = i / slab_tiles % kLaneColumns;
    const int inner = lane_across() * kLaneColumns + own;
    const int column = inner / kLaneInputs * kValueRun + tile * kLaneInputs + inner % kLaneInputs;
    partials[(subgroup * kMatrixRows + query_at(row)) * kSlabPitch + column] =
        sums[q * value_tiles() + slab * slab_tiles + tile][sum_index(row, own)] * totals[q * kLaneRows + row];
  }
  GroupMemoryBarrierWithGroupSync();
  const int quads = kDown * kValueRun / 4;
  for (int i = subgroup % kSlices * kLanes + lane_index(); i < kMatrixRows * quads; i += kSlices * kLanes) {
    const int first = (subgroup / kSlices * kSlices * kMatrixRows + i / quads) * kSlabPitch + i % quads * 4;
    float4 result = 0;
    [unroll]
    for (int j = 0; j < 4 * kSlices; ++j)
      result[j % 4] += partials[first + j / 4 * kMatrixRows * kSlabPitch + j % 4];
    const int query = first_query + q * kMatrixRows + i / quads;
    const int column = (slab * quads + i % quads) * 4;
    if ((query >= launch.queries) | (column >= launch.width))
      continue;
    if (any(is_nan(result)))
      result = mended(result, subgroup, query - first_query, query, column);
    store_floats( { row_place(head, 0, query) + column, 1, 4 }, result);
  }
}

[shader("compute")]
[numthreads(kSubgroups * kLanes, 1, 1)]
void main(uint3 group: SV_GroupID) {
  const uint number = group_number(group);
  if (number >= launch.workgroups)
    return;
  const int subgroup = subgroup_index() & (kSubgroups - 1);
  const int rows = kQueryTiles * kMatrixRows;
  const int group_rows = kSubgroups / kSlices * rows;
  const uint down = uint((launch.queries + group_rows - 1) / group_rows);
  head = locate_stored(number / down, 0, kRank, 1).offsets;
  const int first_query = int(number % down) * group_rows + subgroup / kSlices * rows;
  const int block = kKeySteps * kMatrixDepth;

  load_queries(first_query);
  fetch_keys(subgroup % kSlices * block);
  [unroll]
  for (int i = 0; i < kQueryTiles * kSlabs * kValueRun / kLaneInputs; ++i) sums[i] = Product(0.0);
  [unroll]
  for (int query = 0; query < kQueryTiles * kLaneRows; ++query) {
    // No product of halves comes near the first, and it survives the scale.
    largest[query] = kScalesLate != 0 ? -1e15 : kLowestFloat;
    totals[query] = 0;
  }
  [loop]
  for (int first_key = subgroup % kSlices * block; first_key < launch.keys; first_key += kSlices * block) {
    fetch_values(first_key);
    find_scores(first_key);
    fetch_keys(first_key + kSlices * block);
    if (kScalesLate == 0)
      adjust_scores(first_query, first_key);
    raise_maxima();
    add_values();
  }
  weigh_slices(subgroup);
  [unroll]
  for (int i = 0; i < kQueryTiles * kSlabs; ++i) {
    if (i > 0)
      GroupMemoryBarrierWithGroupSync();
    write_slab(subgroup, first_query, i / kSlabs, i % kSlabs);
  }
}

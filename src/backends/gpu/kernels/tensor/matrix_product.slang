// A product on cooperative matrices, with the weights on the left. A subgroup sums kTiles matrices of columns
// by kSpans of rows, over every kSlices-th chunk of the depth. Each lane loads its own share straight into
// registers, kStages chunks ahead; subgroups side by side share those loads through the cache.
import addresses;
import elements;
import lane_grid;
import product;
#ifdef MATMUL
import matrix_matmul_operands;
#else
import matrix_conv_operands;
#endif

[vk::constant_id(8)]
const int kSpans = 4;
[vk::constant_id(9)]
const int kTiles = 4;
[vk::constant_id(10)]
const int kColumnGroups = 1;
[vk::constant_id(11)]
const int kSlices = 1;
[vk::constant_id(26)]
const int kStages = 2;
// When not 0, a slice's chunks are known here, and the loop over them unrolls.
[vk::constant_id(27)]
const int kKnownTurns = 0;
// The sums that slices hand to each other, at least 1.
[vk::constant_id(31)]
const int kHandedSums = 1;

static const int kSubgroups = SUBGROUPS;
static const int kSumCount = kLaneRows * kLaneColumns;

groupshared Sum handed[kHandedSums];

static Row rows[kSpans * kLaneInputs];
static uint4 input_runs[kStages * kSpans * kLaneInputs];
static uint4 weight_runs[kStages * kTiles * kLaneRows];
static Product sums[kSpans * kTiles];

int lane_columns() { return kTiles * kLaneRows; }

[ForceInline]
void fetch(Batch batch, int first_column, int turn, int slice, int stage) {
  [unroll]
  for (int i = 0; i < kSpans * kLaneInputs; ++i)
    input_runs[stage * kSpans * kLaneInputs + i] = fetch_inputs(rows[i], turn * kSlices, slice);
  [unroll]
  for (int i = 0; i < kTiles * kLaneRows; ++i) {
    weight_runs[stage * lane_columns() + i] =
        fetch_weights(batch, first_column, kTiles * kMatrixRows, turn * kSlices, slice, i, lane_columns());
  }
}

[ForceInline]
Right input_matrix(int stage, int span, int step) {
  Right matrix = Right(Element(0));
  [ForceUnroll]
  for (int i = 0; i < kLaneDepth * kLaneInputs; ++i) {
    const int depth = step * kLaneDepth + i % kLaneDepth;
    const uint4 run = input_runs[(stage * kSpans + span) * kLaneInputs + i / kLaneDepth];
    matrix[right_index(i % kLaneDepth, i / kLaneDepth)] = element_of(run[depth / kWordElements], depth);
  }
  return matrix;
}

[ForceInline]
Left weight_matrix(int stage, int tile, int step) {
  Left matrix = Left(Element(0));
  [ForceUnroll]
  for (int i = 0; i < kLaneRows * kLaneDepth; ++i) {
    const int position =
        weight_position(tile * kLaneRows + i / kLaneDepth, step * kLaneDepth + i % kLaneDepth);
    const uint4 run = weight_runs[stage * lane_columns() + position / kRunElements];
    matrix[left_index(i / kLaneDepth, i % kLaneDepth)] =
        element_of(run[position / kWordElements % 4], position);
  }
  return matrix;
}

[ForceInline]
void multiply(int stage) {
  [unroll]
  for (int step = 0; step < kSteps; ++step) {
    Right inputs[kSpans];
    [unroll]
    for (int span = 0; span < kSpans; ++span) {
      inputs[span] = input_matrix(stage, span, step);
    }
    [unroll]
    for (int tile = 0; tile < kTiles; ++tile) {
      const Left left = weight_matrix(stage, tile, step);
      [unroll]
      for (int span = 0; span < kSpans; ++span)
        sums[span * kTiles + tile] = add_product(left, inputs[span], sums[span * kTiles + tile]);
    }
  }
}

[ForceInline]
void sum_depth(Batch batch, int first_column, int slice) {
  const int turns = kKnownTurns != 0 ? kKnownTurns : (chunk_count() + kSlices - 1) / kSlices;
  [unroll]
  for (int stage = 0; stage < kStages; ++stage)
    fetch(batch, first_column, min(stage, turns - 1), slice, stage);
  [unroll]
  for (int turn = 0; turn < kKnownTurns; ++turn) {
    multiply(turn % kStages);
    if (turn + kStages < turns)
      fetch(batch, first_column, turn + kStages, slice, turn % kStages);
  }
  if (kKnownTurns != 0)
    return;
  [loop]
  for (int turn = 0; turn < turns; turn += kStages) {
    [unroll]
    for (int stage = 0; stage < kStages; ++stage) {
      if ((stage == 0) | (turn + stage < turns))
        multiply(stage);
      fetch(batch, first_column, min(turn + stage + kStages, turns - 1), slice, stage);
    }
  }
}

// A lane finishes quads of columns. Where it holds only two columns of two rows, it trades with the lane
// below.
bool trades() { return lane_columns() < 4; }
int quad_count() { return trades() ? 1 : lane_columns() / 4; }
int row_count() { return trades() ? 1 : kLaneColumns; }
int row_at(int span, int index) {
  return span * kMatrixColumns + lane_across() * kLaneColumns + (trades() ? lane_down() % 2 : index);
}

[ForceInline]
Sum sum_at(int span, int column, int row) {
  return sums[span * kTiles + column / kLaneRows][sum_index(column % kLaneRows, row)];
}

[ForceInline]
Sums quad_at(int span, int quad, int row) {
  Sums result;
  if (trades()) {
    const bool is_second = lane_down() % 2 != 0;
    const vector<Sum, 2> first = { sum_at(span, 0, 0), sum_at(span, 1, 0) };
    const vector<Sum, 2> second = { sum_at(span, 0, kLaneColumns - 1), sum_at(span, 1, kLaneColumns - 1) };
    const vector<Sum, 2> traded = WaveShuffle(is_second ? first : second, lane_index() ^ kAcross);
    result = is_second ? Sums(traded, second) : Sums(first, traded);
  } else {
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) result[i] = sum_at(span, 4 * quad + i, row);
  }
  return result;
}

// Slice s finishes the spans s, s + kSlices and so on, and hands over its sums for the others.
int handed_place(int place, int span, int other, int index) {
  return (((place * kSpans + span) * (kSlices - 1) + other) * quad_count() * row_count() + index) * 4 *
             kLanes +
         lane_index();
}

[shader("compute")]
[numthreads(kSubgroups * kLanes, 1, 1)]
void main(uint3 group: SV_GroupID) {
  if (group_number(group) >= launch.workgroups)
    return;
  const int places = kSubgroups / kSlices;
  const int subgroup = subgroup_index() & (kSubgroups - 1);
  const int place = subgroup % places;
  const int slice = subgroup / places;
  const Tile tile = locate_tile(group_number(group), places / kColumnGroups * kSpans * kMatrixColumns,
                                kColumnGroups * kTiles * kMatrixRows);
  const int first_row = tile.first_row + place / kColumnGroups * kSpans * kMatrixColumns;
  const int first_column = 4 * tile.first_quad + place % kColumnGroups * kTiles * kMatrixRows;
  const int first_quad = (first_column + lane_column(0, lane_columns())) / 4;

  [unroll]
  for (int i = 0; i < kSpans * kLaneInputs; ++i)
    rows[i] = locate_row(tile.batch, first_row + i / kLaneInputs * kMatrixColumns +
                                         lane_down() * kLaneInputs + i % kLaneInputs);
  [unroll]
  for (int i = 0; i < kSpans * kTiles; ++i) sums[i] = Product(Sum(0));
  Columns columns[kTiles * kLaneRows];
  [unroll]
  for (int quad = 0; quad < (kTiles * kLaneRows + 3) / 4; ++quad)
    columns[quad] = load_columns(tile.batch, first_quad + quad * kDown);
  sum_depth(tile.batch, first_column, slice);

  const int count = quad_count() * row_count();
  Sums results[kSpans * kTiles * kSumCount];
  float4 residuals[kSpans * kTiles * kSumCount];
  [unroll]
  for (int span = 0; span < kSpans; ++span) {
    const int other = (slice + kSlices - 1 - span % kSlices) % kSlices;
    [unroll]
    for (int i = 0; i < count; ++i)
      results[span * count + i] = quad_at(span, i % quad_count(), i / quad_count());
    if (other == kSlices - 1) {
      [unroll]
      for (int i = 0; i < count; ++i) {
        residuals[span * count + i] = load_residual(tile.batch, first_row + row_at(span, i / quad_count()),
                                                    first_quad + i % quad_count() * kDown);
      }
    } else {
      [unroll]
      for (int i = 0; i < 4 * count; ++i)
        handed[handed_place(place, span, other, i / 4) + i % 4 * kLanes] =
            results[span * count + i / 4][i % 4];
    }
  }
  if (kSlices > 1)
    GroupMemoryBarrierWithGroupSync();
  [unroll]
  for (int span = 0; span < kSpans; ++span) {
    if (span % kSlices != slice)
      continue;
    [unroll]
    for (int i = 0; i < count; ++i) {
      Sums result = results[span * count + i];
      [unroll]
      for (int j = 0; j < 4 * (kSlices - 1); ++j)
        result[j % 4] += handed[handed_place(place, span, j / 4, i) + j % 4 * kLanes];
      finish(tile.batch, first_row + row_at(span, i / quad_count()), first_quad + i % quad_count() * kDown,
             result, columns[i % quad_count()], residuals[span * count + i]);
    }
  }
}

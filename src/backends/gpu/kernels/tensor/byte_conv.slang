// work::QuantizedConv on cooperative matrices. A workgroup stages a patch of the source and its weights, one
// slab of channels at a time. A subgroup sums kSubgroupRows rows of kMatrixRows pixels by kTiles matrices of
// columns.
import addresses;
import conv_operands;
import elements;
import lane_grid;
import output;
import staged_bytes;

[vk::constant_id(8)]
const int kSubgroupRows = 4;
[vk::constant_id(9)]
const int kTiles = 4;
// The bytes from one staged pixel to the next, and those of them that hold channels.
[vk::constant_id(10)]
const int kPixelPitch = 16;
[vk::constant_id(11)]
const int kSlabBytes = 16;
// A row of taps is one stretch of bytes, or one for each tap. Steps may run past its end, into zero weights.
[vk::constant_id(26)]
const int kSegments = 1;
[vk::constant_id(27)]
const int kSegmentSteps = 1;
[vk::constant_id(28)]
const int kStagedWidth = 18;
// The runs of 16 bytes that are loaded. The weights are staged first, and then the patch.
[vk::constant_id(29)]
const int kInputRuns = 1;
[vk::constant_id(30)]
const int kWeightRuns = 1;
[vk::constant_id(31)]
const int kTableBytes = 4;  // Never 0.
[vk::constant_id(32)]
const int kSlabs = 1;

static const int kSubgroups = 4;
static const int kThreads = kSubgroups * kLanes;
static const int kQuadTiles = 4 / kLaneColumns;  // Between them, these give a lane four neighbouring columns.
// A software driver takes far longer to compile long code than to run loops.
static const bool kUnrolls = kLanes > 8;

groupshared uint8_t tables[kTableBytes];

static Product sums[kSubgroupRows * kTiles];
static int thread;

[ForceInline]
uint4 fetch_input(Row corner, int slab, int index) {
  const uint pixel = uint(index) / uint(kSlabBytes / 16);
  const Tap tap = { int2(uint2(pixel % uint(kStagedWidth), pixel / uint(kStagedWidth))),
                    slab * kSlabBytes + 16 * int(uint(index) % uint(kSlabBytes / 16)) };
  return load_channels(tap.place(corner), launch.channels - tap.channel,
                       tap.is_inside(corner) & (tap.channel < launch.channels));
}

[ForceInline]
void stage_input(int index, uint4 run) {
  const uint slab_runs = uint(kSlabBytes / 16);
  stage_run(kWeightRuns + int(uint(index) / slab_runs) * (kPixelPitch / 16) + int(uint(index) % slab_runs),
            run);
}

// All the loads come first, so that they overlap. Threads past the end repeat the last run.
[ForceInline]
void stage_slab(Row corner, int block, int slab) {
  uint4* stored = (uint4*)pointer<uint>(int2(launch.addresses[0].xy)) +
                  uint(launch.weights_start / 16 + (block * kSlabs + slab) * kWeightRuns);
  if (!kUnrolls) {
    for (int index = thread; index < kInputRuns; index += kThreads)
      stage_input(index, fetch_input(corner, slab, index));
    for (int index = thread; index < kWeightRuns; index += kThreads)
      stage_run(index, loadAligned<16>(stored + index));
    return;
  }
  uint4 inputs[(kInputRuns + kThreads - 1) / kThreads];
  uint4 factors[(kWeightRuns + kThreads - 1) / kThreads];
  [unroll]
  for (int i = 0; i < (kInputRuns + kThreads - 1) / kThreads; ++i)
    inputs[i] = fetch_input(corner, slab, min(thread + i * kThreads, kInputRuns - 1));
  [unroll]
  for (int i = 0; i < (kWeightRuns + kThreads - 1) / kThreads; ++i)
    factors[i] = loadAligned<16>(stored + min(thread + i * kThreads, kWeightRuns - 1));
  [unroll]
  for (int i = 0; i < (kInputRuns + kThreads - 1) / kThreads; ++i)
    stage_input(min(thread + i * kThreads, kInputRuns - 1), inputs[i]);
  [unroll]
  for (int i = 0; i < (kWeightRuns + kThreads - 1) / kThreads; ++i)
    stage_run(min(thread + i * kThreads, kWeightRuns - 1), factors[i]);
}

// One step of each row of taps. Rows of pixels serve several of those, and the driver loads them once.
[ForceInline]
void add_step(int first_row, int step) {
  const int row_bytes = kStagedWidth * kPixelPitch;
  const int steps = kSegments * kSegmentSteps;
  const int column_bytes = 16 * kWeightRuns / (kTiles * kMatrixColumns);
  const int start = 16 * kWeightRuns + first_row * kStrideY * row_bytes +
                    step / kSegmentSteps * kDilationX * kPixelPitch + step % kSegmentSteps * kMatrixDepth;
  Left pixels[(kSubgroupRows - 1) * kStrideY + (kHeight - 1) * kDilationY + 1];
  [unroll]
  for (int row = 0; row < (kSubgroupRows - 1) * kStrideY + (kHeight - 1) * kDilationY + 1; ++row)
    pixels[row] = staged_left(start + row * row_bytes, kStrideX * kPixelPitch);
  [unroll]
  for (int i = 0; i < kHeight * kTiles; ++i) {
    const int y = i / kTiles;
    const int tile = i % kTiles;
    const Right factors =
        staged_right(tile * kMatrixColumns * column_bytes + (y * steps + step) * kMatrixDepth, column_bytes);
    [unroll]
    for (int row = 0; row < kSubgroupRows; ++row)
      sums[row * kTiles + tile] =
          add_product(pixels[row * kStrideY + y * kDilationY], factors, sums[row * kTiles + tile]);
  }
}

[ForceInline]
void add_slab(Row corner, int block, int slab, int subgroup) {
  stage_slab(corner, block, slab);
  GroupMemoryBarrierWithGroupSync();
  [unroll]
  for (int step = 0; step < (kUnrolls ? kSegments * kSegmentSteps : 0); ++step)
    add_step(subgroup * kSubgroupRows, step);
  [loop]
  for (int step = 0; step < (kUnrolls ? 0 : kSegments * kSegmentSteps); ++step)
    add_step(subgroup * kSubgroupRows, step);
}

[ForceInline]
void finish_quad(int3 pixel, int group, int quad, int4 totals, Columns columns) {
  int4 result = rescaled(totals, columns);
  if (kHasTables != 0) {
    const int4 places = table_places(result, columns);
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) result[i] = int(tables[places[i]]);
  }
  if (all(pixel.xy < launch.size) & (quad < column_quads()))
    store(columns_at(place_of(launch.output, pixel), group, quad), { uint4(result), uint4(0) });
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 place: SV_GroupID) {
  // Along x, the blocks of columns; along y, the patches across; along z, those down each image.
  const int subgroup = subgroup_index() & (kSubgroups - 1);
  thread = subgroup * kLanes + lane_index();
  const int height = kSubgroups * kSubgroupRows;
  const uint down = uint(launch.size.y + height - 1) / uint(height);
  const uint blocks = uint(launch.columns + kTiles * kMatrixColumns - 1) / uint(kTiles * kMatrixColumns);
  const int group = int(place.x / blocks);
  const int3 origin = { int(place.y) * kMatrixRows, int(place.z % down) * height, int(place.z / down) };
  const int first_quad = int(place.x % blocks) * (kTiles * kMatrixColumns / 4) + lane_across();

  for (int byte = 4 * thread; (kHasTables != 0) & (byte < kTableBytes); byte += 4 * kThreads) {
    const uint word = weights.Load(launch.tables_start + byte);
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) tables[byte + i] = uint8_t(word >> 8 * i);
  }
  Columns columns[kTiles / kQuadTiles];
  [unroll]
  for (int quad = 0; quad < kTiles / kQuadTiles; ++quad)
    columns[quad] = load_columns(group, first_quad + quad * kAcross);
  const int spare_quad = first_quad - lane_across() + kTiles / kQuadTiles * kAcross + lane_across() / 2;
  const Columns spare_columns = load_columns(group, spare_quad);
  [unroll]
  for (int i = 0; i < kSubgroupRows * kTiles; ++i) sums[i] = Product(0);
  const Row corner = window_at(origin, group * launch.channels);
  // In a loop, even of one turn, the driver would clear the sums and copy them about.
  if (kSlabs == 1)
    add_slab(corner, int(place.x), 0, subgroup);
  for (int slab = 0; (kSlabs > 1) & (slab < kSlabs); ++slab) {
    add_slab(corner, int(place.x), slab, subgroup);
    GroupMemoryBarrierWithGroupSync();
  }

  [unroll]
  for (int quad = 0; quad < kTiles / kQuadTiles; ++quad) {
    [unroll]
    for (int row = 0; row < kSubgroupRows; ++row) {
      int4 totals[kLaneRows];
      [ForceUnroll]
      for (int i = 0; i < 4 * kLaneRows; ++i)
        totals[i / 4][i % 4] =
            sums[row * kTiles + quad * kQuadTiles + i % 4 / kLaneColumns][sum_index(i / 4, i % kLaneColumns)];
      const int3 pixel = origin + int3(lane_down(), subgroup * kSubgroupRows + row, 0);
#if LANES > 8
      [ForceUnroll]
#else
      [loop]
#endif
      for (int i = 0; i < kLaneRows; ++i)
        finish_quad(pixel + int3(i * kDown, 0, 0), group, first_quad + quad * kAcross, totals[i],
                    columns[quad]);
    }
  }
#if LANES > 8
  // A spare matrix gives a lane two columns of two pixels. Neighbours trade them, for a quad of one pixel
  // each.
  [unroll]
  for (int row = 0; row < kSubgroupRows * (kTiles % kQuadTiles); ++row) {
    const Product spare = sums[row * kTiles + kTiles - 1];
    const int2 upper = { spare[sum_index(0, 0)], spare[sum_index(0, 1)] };
    const int2 lower = { spare[sum_index(1, 0)], spare[sum_index(1, 1)] };
    const int side = lane_across() % 2;
    const int2 traded = WaveShuffle(side == 0 ? lower : upper, lane_index() ^ 1);
    finish_quad(origin + int3(lane_down() + side * kDown, subgroup * kSubgroupRows + row, 0), group,
                spare_quad, side == 0 ? int4(upper, traded) : int4(traded, lower), spare_columns);
  }
#endif
}

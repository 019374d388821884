// The portable 3x3 convolution by Winograd's F(4, 3) down the columns: a tile of four rows takes six
// products, one at each point, for a column of taps that would take twelve.
//
// A workgroup makes 32 x 8 pixels of 32 channels. It transforms a block of input channels into shared memory
// once, for all its threads. A thread sums three points of eight tiles side by side by a quad of channels,
// and the points meet again in shared memory.
//
// With a coarse source, an odd column and the even one after it see the same two pixels, and take three
// products between them as in matrix_pairs.slang. Tiles then start one column before the region.
import blocked;
import conv_shape;
import launch;
import maximum;

// backends/gpu/winograd_conv.cpp has the same sizes.
static const int kPoints = 6;
static const int kWidth = 32;
static const int kQuads = 8;
static const int kThreads = 128;
static const int kBlockWeights = kPoints * 3 * 4 * kQuads;
static const int kWeightLoads = (kBlockWeights + kThreads - 1) / kThreads;

// Whether there is a fine source.
[vk::constant_id(7)]
const int kHasFine = 1;

typealias Pair = vector<Real, 2>;

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
StructuredBuffer<Pair> first_source;
[[vk::binding(2)]]
StructuredBuffer<Pair> second_source;
// Each workgroup's run starts with its biases.
[[vk::binding(7)]]
StructuredBuffer<float4> weights;

// WebGPU checks every variable index, so the sums read rows that are constants, in one column a thread.
// Weights are [own point][tap][channel] by [side][quad]. Inputs are [own point][pair of channels][unit] by
// [side][row of tiles][strip], and a unit is those channels of two pixels.
static const int kInputRow = kBlockWeights / 16;
// The unit that follows the last strip, as [own point][pair][side][row of tiles].
static const int kEdgeRow = kInputRow + 24;
groupshared float4 staged[kEdgeRow + 2][16];

static float4 sums[3][8];
// As variables of the module, since Slang's WGSL would put off their loads until they are used.
static Pair next_pixels[6][2];
static float4 next_weights[kWeightLoads];

// Neighbouring threads share their weights or their inputs, which halves the time of a load on NVIDIA.
struct Thread {
  int index;

  int side() { return index >> 6; }  // It has the points from three times this.
  int tile_row() { return index >> 5 & 1; }
  int strip() { return index & 1 | index >> 3 & 2; }  // Of eight pixels.
  int quad() { return index >> 1 & 7; }
};

// The column and the row of a unit. `line` is the side and the row of tiles.
int2 input_place(int own, int pair, int line, int strip, int unit) {
  const int edge = (2 * own + pair) * 4 + line;
  return strip < 4 ? int2(4 * line + strip, kInputRow + (2 * own + pair) * 4 + unit)
                   : int2(edge & 15, kEdgeRow + (edge >> 4));
}

float4[6] fine_points(float4 d[6]) {
  const float4 even = mad(-4.0, d[2], d[4]);
  const float4 odd = mad(-4.0, d[1], d[3]);
  const float4 even_step = d[4] - d[2];
  const float4 odd_step = d[3] - d[1];
  return { mad(4.0, d[0] - d[2], even_step),
           even + odd,
           even - odd,
           mad(2.0, odd_step, even_step),
           mad(-2.0, odd_step, even_step),
           mad(-4.0, odd_step, d[5] - d[3]) };
}

// The same of six upsampled rows, which are four coarse ones. Point 2 is always zero.
float4[6] coarse_points(float4 c[6]) {
  const float4 step = c[2] - c[1];
  return { mad(4.0, c[0] - c[1], step), mad(-4.0, c[1], c[2]), float4(0), step, step,
           mad(-4.0, step, c[3] - c[2]) };
}

[ForceInline]
void add_point<let kIsCoarse : bool>(int own, Thread thread) {
  const int line = 2 * thread.side() + thread.tile_row();
  [ForceUnroll]
  for (int pair = 0; pair < 2; ++pair) {
    float4 inputs[5];
    [ForceUnroll]
    for (int unit = 0; unit < 4; ++unit)
      inputs[unit] = staged[kInputRow + (2 * own + pair) * 4 + unit][4 * line + thread.strip()];
    const int2 beyond = input_place(own, pair, line, thread.strip() + 1, 0);
    inputs[4] = kIsCoarse ? 0 : staged[beyond.y][beyond.x];
    [ForceUnroll]
    for (int i = 0; i < 6; ++i) {
      const int tap = i / 2;
      const float4 weight = staged[(3 * own + tap) * 4 + 2 * pair + i % 2][8 * thread.side() + thread.quad()];
      [ForceUnroll]
      for (int x = 0; x < 8; ++x) {
        // A coarse unit is a pixel and its difference to the next.
        const int pixel = kIsCoarse ? x / 2 * 2 + min(tap, 1) : x + tap;
        if (!kIsCoarse || x % 2 == tap / 2)
          sums[own][x] = mad(float4(inputs[pixel / 2][pixel % 2 * 2 + i % 2]), weight, sums[own][x]);
      }
    }
  }
}

// With no branch, since the driver would wait for the loads where its arms meet.
[ForceInline]
void fetch<let kRows : int>(StructuredBuffer<Pair> source, int plane, int rows[6], int first_weight,
                            int index) {
  [ForceUnroll]
  for (int i = 0; i < 2 * kRows; ++i) next_pixels[i / 2][i % 2] = source[plane + rows[i / 2] + i % 2 * 2];
  [ForceUnroll]
  for (int i = 0; i < kWeightLoads; ++i)
    next_weights[i] = weights[first_weight + min(i * kThreads + index, kBlockWeights - 1)];
}

// The unit that a thread transforms. Neighbours stage different columns, which lie in different banks.
struct Task {
  bool exists;
  int tile_row;
  int pair;
  int strip;
  int unit;

  __init(int index, bool is_coarse) {
    const bool is_edge = index >= 64;
    exists = index < (is_coarse ? 64 : 68);
    tile_row = (is_edge ? index : index >> 2) & 1;
    pair = (is_edge ? index >> 1 : index >> 3) & 1;
    strip = is_edge ? 4 : index & 3;
    unit = is_edge ? 0 : index >> 4;
  }
};

[ForceInline]
void stage<let kIsCoarse : bool>(Task task, int index) {
  GroupMemoryBarrierWithGroupSync();
  [ForceUnroll]
  for (int i = 0; i < kWeightLoads; ++i) {
    if ((i + 1) * kThreads <= kBlockWeights || i * kThreads + index < kBlockWeights)
      staged[i * kThreads / 16 + (index >> 4)][index & 15] = next_weights[i];
  }
  if (task.exists) {
    float4 column[6] = {};
    [ForceUnroll]
    for (int i = 0; i < (kIsCoarse ? 4 : 6); ++i) {
      column[i] = float4(next_pixels[i][0], next_pixels[i][1]);
      if (kIsCoarse)
        column[i].zw -= column[i].xy;
    }
    column = kIsCoarse ? coarse_points(column) : fine_points(column);
    [ForceUnroll]
    for (int i = 0; i < kPoints; ++i) {
      const int2 place = input_place(i % 3, task.pair, i / 3 * 2 + task.tile_row, task.strip, task.unit);
      if (!kIsCoarse || i != 2)
        staged[place.y][place.x] = column[i];
    }
  }
  GroupMemoryBarrierWithGroupSync();
}

// Each block is fetched while the one before is summed.
[ForceInline]
void add_source<let kIsCoarse : bool>(StructuredBuffer<Pair> source, Window window, int blocks, int2 corner,
                                      int first_weight, Thread thread) {
  static const int kRows = kIsCoarse ? 4 : 6;
  const Task task = Task(thread.index, kIsCoarse);
  const int x = corner.x + (4 * task.strip + task.unit) * (kIsCoarse ? 1 : 2);
  // Where the image ends within a tile, the row of zeros below it stands for all further ones.
  int rows[6];
  [ForceUnroll]
  for (int i = 0; i < 6; ++i) {
    const int y = min(corner.y + task.tile_row * (kRows - 2) + i, evaluated_region().w >> int(kIsCoarse));
    rows[i] = 2 * window.pixel(int2(x, y)) + task.pair;
  }
  fetch<kRows>(source, 0, rows, first_weight, thread.index);
  [loop]
  for (int block = 0; block < blocks; ++block) {
    stage<kIsCoarse>(task, thread.index);
    const int next = min(block + 1, blocks - 1);
    fetch<kRows>(source, 2 * next * window.plane_pitch, rows, first_weight + next * kBlockWeights,
                 thread.index);
    [ForceUnroll]
    for (int own = 0; own < 3; ++own) {
      if (!kIsCoarse || own < 2 || thread.side() != 0)
        add_point<kIsCoarse>(own, thread);
    }
  }
}

int run_weights() { return kQuads + (coarse_blocks() + fine_blocks()) * kBlockWeights; }

// One output by the direct method. Its weights follow all the runs, as [quad][phase][tap][channel].
float4 direct_sum(int2 position, int quad) {
  const int phase = kUpsample != 0 ? position.x & 1 | (position.y & 1) << 1 : 0;
  const int runs = (output_blocks() + kQuads - 1) / kQuads;
  const int first = runs * run_weights() + (quad * phase_count() + phase) * taps_times_blocks() * 4;
  float4 sum = weights[quad / kQuads * run_weights() + quad % kQuads];
  [loop]
  for (int tap = 0; tap < taps_times_blocks(); ++tap) {
    const int fine = tap - 4 * coarse_blocks();
    const Window window = input_window(kUpsample != 0 && fine >= 0 ? 1 : 0);
    const int2 place = fine < 0 ? coarse_corner(position) + int2(tap / 2 % 2, tap % 2)
                                : fine_corner(position) + int2(fine / 3 % 3, fine % 3);
    const int index = 2 * (window.pixel(place) + (fine < 0 ? tap / 4 : fine / 9) * window.plane_pitch);
    float4 value;
    if (kUpsample != 0 && fine >= 0)
      value = float4(second_source[index], second_source[index + 1]);
    else
      value = float4(first_source[index], first_source[index + 1]);
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) sum = mad(float4(value[i]), weights[first + 4 * tap + i], sum);
  }
  return sum;
}

// Half a row of tiles is staged at a time, as [point][quad] by pixel. The columns are shuffled, so that the
// threads write to different banks.
int sum_column(int quad, int x) { return x ^ (2 * quad & 6 | x >> 3); }

// The bits of a magnitude, which are ordered like its value, with NaN above all.
uint magnitude_bits(float x) { return asuint(x) & 0x7FFFFFFF; }

// The transform spreads a NaN, an infinity or the rounding of an outlier over the whole tile. A tile whose
// sums are all large, or all too small to move one by a thousandth, has no outlier.
bool is_spoilt(float size, float4 rows[4]) {
  const uint large = asuint(2048.0);
  const uint times_1024 = 10 << 23;
  const uint largest_finite = 0x7F7FFFFF;
  if (magnitude_bits(size) <= large)
    return false;
  uint least = largest_finite - times_1024;
  [ForceUnroll]
  for (int y = 0; y < 4; ++y) least = min(least, magnitude_bits(dot(abs(rows[y]), 1)));
  return magnitude_bits(size) > least + times_1024;
}

// `position` is of the tile's top.
[ForceInline]
float4[4] finish_tile(int2 position, int quad, int x, float4 bias) {
  float4 m[kPoints];
  [ForceUnroll]
  for (int i = 0; i < kPoints; ++i) m[i] = staged[i * kQuads + (quad & 7)][sum_column(quad, x)];
  const float4 near_sum = m[1] + m[2] + bias;
  const float4 near_difference = m[1] - m[2] + bias;
  const float4 far_sum = m[3] + m[4];
  const float4 far_difference = m[3] - m[4];
  float4 rows[4] = { m[0] + near_sum + far_sum, mad(2.0, far_difference, near_difference),
                     mad(4.0, far_sum, near_sum), mad(8.0, far_difference, near_difference) + m[5] };
  const float size = dot(abs(m[0]) + abs(near_sum) + abs(m[3]) + abs(m[4]) + abs(m[5]), 1);
  if (kKeepsNan != 0 && is_spoilt(size, rows)) {
    [loop]
    for (int y = position.y; y < position.y + 4; ++y)
      rows = { rows[1], rows[2], rows[3],
               direct_sum(int2(position.x, min(y, evaluated_region().w - 1)), quad) };
  }
  return rows;
}

float4 larger(float4 a, float4 b) { return kKeepsNan != 0 ? maximum_or_nan(a, b) : max(a, b); }

void write(int2 position, int quad, float4 sum) {
  if ((kSpareChannels != 0) & (quad == output_blocks() - 1))
    sum = select(int4(3, 2, 1, 0) < kSpareChannels, 0.0, sum);
  if (is_in_region(position))
    output[quad_index(output_window(), position, quad)] = Quad(kRelu != 0 ? larger(sum, 0) : sum);
}

// A thread takes a quad of a tile, or of two where it pools.
void write_tiles(int2 corner, int first_quad, int index) {
  const int x = index << kPool & kWidth / 2 - 1;
  const int2 position = corner + int2(x, 0);
  const int quad = first_quad + (index << kPool >> 4);
  if (quad >= min(first_quad + kQuads, output_blocks()) || any(position >= evaluated_region().zw) ||
      position.x < evaluated_region().x)
    return;
  const float4 bias = weights[quad / kQuads * run_weights() + quad % kQuads];
  const float4 rows[4] = finish_tile(position, quad, x, bias);
  if (kPool != 0) {
    const float4 beside[4] = finish_tile(position + int2(1, 0), quad, x + 1, bias);
    [ForceUnroll]
    for (int i = 0; i < 4; i += 2) {
      write((position + int2(0, i)) >> 1, quad,
            larger(larger(rows[i], rows[i + 1]), larger(beside[i], beside[i + 1])));
    }
  } else {
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) write(position + int2(0, i), quad, rows[i]);
  }
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint index: SV_GroupIndex) {
  // Channels vary fastest, so that workgroups which read the same pixels run together.
  const int first_quad = int(group.x) * kQuads;
  const Thread thread = { int(index % kThreads) };
  const int left = evaluated_region().x - kUpsample;
  if (group.z == 0) {
    clear_border(output, first_quad, min(first_quad + kQuads, output_blocks()),
                 int(group.y * kThreads + index),
                 (evaluated_region().z - left + kWidth - 1) / kWidth * kThreads);
    return;
  }
  const int2 corner = { left + int(group.y) * kWidth, evaluated_region().y + group_row(group.z) * 8 };
  const int first_weight = int(group.x) * run_weights() + kQuads;
  sums = {};
  if (kUpsample != 0) {
    add_source<true>(first_source, input_window(0), coarse_blocks(), coarse_corner(corner), first_weight,
                     thread);
    [ForceUnroll]
    for (int i = 0; i < 24; i += 2) sums[i / 8][i % 8 + 1] += sums[i / 8][i % 8];
    if (kHasFine != 0) {
      add_source<false>(second_source, input_window(1), fine_blocks(), fine_corner(corner),
                        first_weight + coarse_blocks() * kBlockWeights, thread);
    }
  } else {
    add_source<false>(first_source, input_window(0), fine_blocks(), fine_corner(corner), first_weight,
                      thread);
  }

  [loop]
  for (int turn = 0; turn < 4; ++turn) {
    GroupMemoryBarrierWithGroupSync();
    if (2 * thread.tile_row() + thread.strip() / 2 == turn) {
      [ForceUnroll]
      for (int i = 0; i < 24; ++i) {
        const int column = sum_column(thread.quad(), thread.strip() % 2 * 8 + i % 8);
        staged[(3 * thread.side() + i / 8) * kQuads + thread.quad()][column] = sums[i / 8][i % 8];
      }
    }
    GroupMemoryBarrierWithGroupSync();
    write_tiles(corner + int2(turn % 2 * kWidth / 2, turn / 2 * 4), first_quad, thread.index);
  }
}

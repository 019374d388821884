// The portable 3x3 convolution of finite values, by Winograd's F(4, 3) down the columns: a tile of four rows
// takes six products for each column of taps instead of twelve. A thread has kTiles tiles of kQuads quads of
// output channels; all threads of a workgroup read the same weights.
//
// With a coarse source, even and odd output columns have their own weights and workgroups.
import conv_shape;
import blocked;
import launch;

// backends/gpu/winograd_conv.cpp has the same sizes.
static const int kTiles = 2;
static const int kQuads = 2;
static const int kWidth = 32;
static const int kHeight = 4;

static const int kPoints = 6;
static const int kPointWeights = 4 * kQuads;
static const int kColumnWeights = kPoints * kPointWeights;
static const int kStagingTurns = 6;
static const int kStagedColumns = kStagingTurns * kWidth * kHeight / kColumnWeights;  // In 12 KB.

// The weights for one column of taps on one block of input channels. WebGPU checks every variable index, so
// a column is found once and its weights by constants.
struct Column {
  float4 at[kColumnWeights];
};

// What a column of taps covers under each of a thread's tiles: six fine rows, or four coarse ones.
struct Pixels {
  Quad at[kTiles][6];
};

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
StructuredBuffer<Quad> first_source;
[[vk::binding(2)]]
StructuredBuffer<Quad> second_source;
// Each workgroup's run of columns starts with one that holds its biases.
[[vk::binding(7)]]
StructuredBuffer<Column> weights;

groupshared Column staged[kStagedColumns];
static float4 sums[kTiles][kPoints][kQuads];
static int next_weights;

// A pooling thread's tiles lie side by side, so that it holds whole 2x2 blocks.
int2 tile_offset(int tile) { return kPool != 0 ? int2(tile, 0) : int2(0, 4 * tile); }

[ForceInline]
void add_point(int point, float4 inputs[kTiles], int column, int first_weight) {
  [ForceUnroll]
  for (int i = 0; i < kPointWeights; ++i) {
    const float4 weight = staged[column].at[first_weight + i];
    [ForceUnroll]
    for (int t = 0; t < kTiles; ++t)
      sums[t][point][i / 4] = mad(float4(inputs[t][i % 4]), weight, sums[t][point][i / 4]);
  }
}

[ForceInline]
void add_fine_column(Pixels pixels, int column) {
  float4 inputs[kPoints][kTiles];
  [ForceUnroll]
  for (int t = 0; t < kTiles; ++t) {
    float4 d[6];
    [ForceUnroll]
    for (int i = 0; i < 6; ++i) d[i] = float4(pixels.at[t][i]);
    const float4 even = mad(-4.0, d[2], d[4]);
    const float4 odd = mad(-4.0, d[1], d[3]);
    const float4 even_step = d[4] - d[2];
    const float4 odd_step = d[3] - d[1];
    inputs[0][t] = mad(4.0, d[0] - d[2], even_step);
    inputs[1][t] = even + odd;
    inputs[2][t] = even - odd;
    inputs[3][t] = mad(2.0, odd_step, even_step);
    inputs[4][t] = mad(-2.0, odd_step, even_step);
    inputs[5][t] = mad(-4.0, odd_step, d[5] - d[3]);
  }
  [ForceUnroll]
  for (int i = 0; i < kPoints; ++i) add_point(i, inputs[i], column, i * kPointWeights);
}

// The same transform of six upsampled rows, which are four coarse ones. Point 2 is always zero.
[ForceInline]
void add_coarse_column(Pixels pixels, int column) {
  float4 inputs[kPoints - 1][kTiles];
  [ForceUnroll]
  for (int t = 0; t < kTiles; ++t) {
    float4 c[4];
    [ForceUnroll]
    for (int i = 0; i < 4; ++i) c[i] = float4(pixels.at[t][i]);
    const float4 step = c[2] - c[1];
    inputs[0][t] = mad(4.0, c[0] - c[1], step);
    inputs[1][t] = mad(-4.0, c[1], c[2]);
    inputs[2][t] = step;
    inputs[3][t] = step;
    inputs[4][t] = mad(-4.0, step, c[3] - c[2]);
  }
  [ForceUnroll]
  for (int i = 0; i < kPoints - 1; ++i) add_point(i < 2 ? i : i + 1, inputs[i], column, i * kPointWeights);
}

// `rows` are offsets from `top`. Repeated loads of one pixel are left for the compiler to merge.
[ForceInline]
Pixels load_pixels(StructuredBuffer<Quad> source, int top, int rows[10], bool is_coarse) {
  Pixels pixels;
  [ForceUnroll]
  for (int t = 0; t < kTiles; ++t) {
    [ForceUnroll]
    for (int i = 0; i < 6; ++i) {
      const int fine = kPool != 0 ? rows[i] + t : rows[4 * t + i];
      pixels.at[t][i] = source[top + (is_coarse ? rows[2 * t + min(i, 3)] : fine)];
    }
  }
  return pixels;
}

// All loads come before the first store, so that their latencies overlap.
[ForceInline]
void stage_weights(int count, uint thread) {
  float4 held[kStagingTurns];
  [ForceUnroll]
  for (int turn = 0; turn < kStagingTurns; ++turn) {
    const uint i = turn * kWidth * kHeight + thread;
    held[turn] = weights[next_weights + min(int(i / kColumnWeights), count - 1)].at[i % kColumnWeights];
  }
  GroupMemoryBarrierWithGroupSync();
  [ForceUnroll]
  for (int turn = 0; turn < kStagingTurns; ++turn) {
    const uint i = turn * kWidth * kHeight + thread;
    staged[i / kColumnWeights].at[i % kColumnWeights] = held[turn];
  }
  GroupMemoryBarrierWithGroupSync();
  next_weights += count;  // No sooner: Slang's WGSL repeats the loads where `held` is read.
}

// Each column's pixels are loaded while the one before is summed. A thread outside the region only helps to
// stage the weights.
[ForceInline]
void add_source(StructuredBuffer<Quad> source, Window window, int blocks, int2 corner, bool is_coarse,
                uint thread, bool is_inside) {
  // Where the image ends within a tile, the row of zeros below it stands for all further ones.
  const int last_row = (evaluated_region().w >> int(is_coarse)) - corner.y;
  int rows[10];
  [ForceUnroll]
  for (int i = 0; i < 10; ++i) rows[i] = min(i, last_row) * window.row_pitch;

  const int across = is_coarse ? 2 : 3;
  const int columns = across * blocks;
  int block_corner = window.pixel(corner);
  int kx = 0;
  Pixels next = {};
  if (is_inside && columns > 0)
    next = load_pixels(source, block_corner, rows, is_coarse);
  [loop]
  for (int first = 0; first < columns; first += kStagedColumns) {
    const int count = min(kStagedColumns, columns - first);
    stage_weights(count, thread);
    [loop]
    for (int i = 0; i < (is_inside ? count : 0); ++i) {
      const Pixels pixels = next;
      kx = kx + 1 == across ? 0 : kx + 1;
      block_corner += kx == 0 && first + i + 1 < columns ? window.plane_pitch : 0;
      next = load_pixels(source, block_corner + kx, rows, is_coarse);
      if (is_coarse)
        add_coarse_column(pixels, i);
      else
        add_fine_column(pixels, i);
    }
  }
}

[ForceInline]
float4[4] finish_tile(int tile, int quad) {
  const float4 near_sum = sums[tile][1][quad] + sums[tile][2][quad];
  const float4 near_difference = sums[tile][1][quad] - sums[tile][2][quad];
  const float4 far_sum = sums[tile][3][quad] + sums[tile][4][quad];
  const float4 far_difference = sums[tile][3][quad] - sums[tile][4][quad];
  return { sums[tile][0][quad] + near_sum + far_sum, mad(2.0, far_difference, near_difference),
           mad(4.0, far_sum, near_sum), mad(8.0, far_difference, near_difference) + sums[tile][5][quad] };
}

void write(int2 position, int quad, float4 sum) {
  if (is_in_region(position) && quad < output_blocks())
    output[quad_index(output_window(), position, quad)] = Quad(kRelu != 0 ? max(sum, 0) : sum);
}

[shader("compute")]
[numthreads(kWidth, kHeight, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  // Channels and parities vary fastest, so that workgroups which read the same pixels run together.
  const int parity = int(group.x) % output_step();
  const int first_quad = int(group.x) / output_step() * kQuads;
  const int2 patch_size = tile_offset(kTiles - 1) + int2(1, 4);
  if (group.z == 0) {
    const int threads = kWidth * kHeight;
    if (parity == 0) {
      clear_border(output, first_quad, min(first_quad + kQuads, output_blocks()),
                   int(group.y * threads + index), tiles_across(kWidth * patch_size.x) * threads);
    }
    return;
  }
  const int2 patch = int2(group.y * kWidth, group_row(group.z) * kHeight) + int2(local.xy);
  const int2 position = evaluated_region().xy + patch * patch_size * int2(output_step(), 1) + int2(parity, 0);
  const bool is_inside = all(position < evaluated_region().zw);

  next_weights = int(group.x) * (1 + 2 * coarse_blocks() + 3 * fine_blocks());
  [ForceUnroll]
  for (int q = 0; q < kQuads; ++q) {
    // Point 1 counts once in each of a tile's rows.
    const float4 bias = weights[next_weights].at[q];
    [ForceUnroll]
    for (int i = 0; i < kTiles * kPoints; ++i)
      sums[i / kPoints][i % kPoints][q] = i % kPoints == 1 ? bias : 0.0;
  }
  ++next_weights;
  if (kUpsample != 0) {
    add_source(first_source, input_window(0), coarse_blocks(), coarse_corner(position), true, index,
               is_inside);
    add_source(second_source, input_window(1), fine_blocks(), fine_corner(position), false, index, is_inside);
  } else {
    add_source(first_source, input_window(0), fine_blocks(), fine_corner(position), false, index, is_inside);
  }

  [ForceUnroll]
  for (int q = 0; q < kQuads; ++q) {
    const float4 tiles[kTiles][4] = { finish_tile(0, q), finish_tile(1, q) };
    if (kPool != 0) {
      [ForceUnroll]
      for (int row = 0; row < 4; row += 2) {
        write((position + int2(0, row)) / 2, first_quad + q,
              max(max(tiles[0][row], tiles[0][row + 1]), max(tiles[1][row], tiles[1][row + 1])));
      }
    } else {
      [ForceUnroll]
      for (int row = 0; row < 4 * kTiles; ++row)
        write(position + int2(0, row), first_quad + q, tiles[row / 4][row % 4]);
    }
  }
}

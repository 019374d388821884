// A convolution of several taps, from a patch of the source in shared memory. Unlike a product of rows, it
// fetches each pixel once for all its taps. A workgroup is kAcross pixels wide, and a thread sums kRows
// pixels above one another by kQuads quads of columns.
import conv_operands;
import elements;
import words;
import unfolded;

#include "unrolled.slang"

[vk::constant_id(8)]
const int kRows = 4;
[vk::constant_id(9)]
const int kQuads = 1;
[vk::constant_id(10)]
const int kColumnThreads = 4;
// The quads of each tap's words that are staged at a time. It divides their number.
[vk::constant_id(11)]
const int kSlabQuads = 1;

// backends/gpu/tensor/patch_conv.cpp has the same sizes.
static const int kThreads = 128;
static const int kAcross = 16;
static const int kBatch = 4;

// The weights as [quad][tap][word][quad of columns], then the patch as [quad][row][pixel].
groupshared Words staged[1024];

static Sums sums[4][2];
static int totals[4];

int tile_quads() { return kQuads * kColumnThreads; }
int tile_height() { return kThreads / kAcross / kColumnThreads * kRows; }
int slab_taps() { return kSlabQuads * kHeight * kWidth; }
int staged_weights() { return slab_taps() * 4 * tile_quads(); }

// With one tap across, the pixels that a stride skips are left out.
int staged_stride() { return kWidth == 1 ? 1 : kStrideX; }
int2 extent_under(int2 outputs) {
  return (outputs - 1) * int2(staged_stride(), kStrideY) +
         (int2(kWidth, kHeight) - 1) * int2(kDilationX, kDilationY) + 1;
}
int2 patch_size() { return extent_under(int2(kAcross, tile_height())); }

struct Patch {
  int group;
  int first_quad;  // Of columns.
  Row corner;
  int2 needed;  // Its part that outputs within the image read.
};

Words fetch_pixel(Patch patch, int first_quad, uint index) {
  const uint pixel = index / uint(kSlabQuads);
  const int2 place = int2(pixel % uint(patch_size().x), pixel / uint(patch_size().x));
  const Tap tap = { place * int2(kStrideX / staged_stride(), 1),
                    (first_quad + int(index % uint(kSlabQuads))) * kQuadChannels };
  return load_channels(tap.place(patch.corner), launch.channels - tap.channel,
                       tap.is_inside(patch.corner) & all(place < patch.needed));
}

Words fetch_weight(Patch patch, int first_quad, uint index) {
  const uint word = index / uint(tile_quads());
  const uint taps = uint(unfolded(kHeight) * kWidth);
  const int quad = int(word / 4 % taps) * channel_quads() + first_quad + int(word / 4 / taps);
  return load_weights(patch.group, 4 * quad + int(word % 4),
                      patch.first_quad + int(index % uint(tile_quads())));
}

// Loads come in batches, so that their latencies overlap.
[ForceInline]
void stage_slab(Patch patch, int first_quad, uint thread) {
  const uint area = uint(patch_size().x * patch_size().y);
  const uint pixels = uint(unfolded(kSlabQuads * int(area)));
  const uint factors = uint(unfolded(staged_weights()));
  [loop]
  for (uint first = thread; first < max(pixels, factors); first += kBatch * kThreads) {
    Words inputs[kBatch];
    Words columns[kBatch];
    [ForceUnroll]
    for (int i = 0; i < kBatch; ++i) {
      const uint index = first + i * kThreads;
      if ((i * kThreads < pixels) & (index < pixels))
        inputs[i] = fetch_pixel(patch, first_quad, index);
      if ((i * kThreads < factors) & (index < factors))
        columns[i] = fetch_weight(patch, first_quad, index);
    }
    [ForceUnroll]
    for (int i = 0; i < kBatch; ++i) {
      const uint index = first + i * kThreads;
      if ((i * kThreads < pixels) & (index < pixels))
        staged[factors + index % uint(kSlabQuads) * area + index / uint(kSlabQuads)] = inputs[i];
      if ((i * kThreads < factors) & (index < factors))
        staged[index] = columns[i];
    }
  }
}

void add_tap(int first_weight, int first_pixel) {
  Words columns[2][4];
  FOR_UNROLLED(q, kQuads, 2) {
    [ForceUnroll]
    for (int k = 0; k < 4; ++k) columns[q][k] = staged[first_weight + k * tile_quads() + q * kColumnThreads];
  }
  FOR_UNROLLED(r, kRows, 4) {
    const Words inputs = staged[first_pixel + r * kStrideY * patch_size().x];
    totals[r] = add_to_total(inputs, totals[r]);
    FOR_UNROLLED(q, kQuads, 2) {
      [ForceUnroll]
      for (int k = 0; k < 4; ++k) sums[r][q] = multiply_add(inputs[k], columns[q][k], sums[r][q]);
    }
  }
}

// Three taps above one another share most of their pixels, which the driver then loads once.
[ForceInline]
void add_slab(int column, int2 local) {
  const int run = kHeight % 3 == 0 ? 3 : 1;
  const uint down = uint(kHeight / run);
  const uint turns = uint(unfolded(slab_taps() / run));
  [loop]
  for (uint turn = 0; turn < turns; ++turn) {
    const int2 tap = { int(turn / down % uint(kWidth)), int(turn % down) * run };
    const int quad = int(turn / down / uint(kWidth));
    const int2 place = local * int2(staged_stride(), kStrideY) + tap * int2(kDilationX, kDilationY);
    const int pixel = staged_weights() + (quad * patch_size().y + place.y) * patch_size().x + place.x;
    const int weight = ((quad * kHeight + tap.y) * kWidth + tap.x) * 4 * tile_quads() + column;
    FOR_UNROLLED(i, run, 3) {
      add_tap(weight + i * kWidth * 4 * tile_quads(), pixel + i * kDilationY * patch_size().x);
    }
  }
}

void finish_quad(int group, int row, int quad, Sums sum, int total, Columns columns) {
  finish(group, row, quad, with_total(sum, total, columns), columns, load_residual(group, row, quad));
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 place: SV_GroupID, uint index: SV_GroupIndex) {
  // Along x, the blocks of columns; along y, the patches across; along z, those down each image.
  const uint thread = index % kThreads;
  const uint down = uint(launch.size.y + tile_height() - 1) / uint(tile_height());
  const uint blocks = uint(column_quads() + tile_quads() - 1) / uint(tile_quads());
  const int group = int(place.x / blocks);
  const int3 origin = { int(place.y) * kAcross, int(place.z % down) * tile_height(), int(place.z / down) };
  const Patch patch = { group, int(place.x % blocks) * tile_quads(),
                        window_at(origin, group * launch.channels), extent_under(launch.size - origin.xy) };
  const int column = int(thread % uint(kColumnThreads));
  const uint spot = thread / uint(kColumnThreads);
  const int2 local = { int(spot % kAcross), int(spot / kAcross) * kRows };

  FOR_UNROLLED(r, kRows, 4) {
    totals[r] = 0;
    sums[r][0] = Sums(0);
    sums[r][1] = Sums(0);
  }
  const int slabs = unfolded(channel_quads() / kSlabQuads);
  [loop]
  for (int slab = 0; slab < slabs; ++slab) {
    GroupMemoryBarrierWithGroupSync();
    stage_slab(patch, slab * kSlabQuads, thread);
    GroupMemoryBarrierWithGroupSync();
    add_slab(column, local);
  }

  const int2 pixel = origin.xy + local;
  const int first_row = (origin.z * launch.size.y + pixel.y) * launch.size.x + pixel.x;
  FOR_UNROLLED(q, kQuads, 2) {
    const int quad = patch.first_quad + q * kColumnThreads + column;
    const Columns columns = load_columns(group, quad);
    FOR_UNROLLED(r, kRows, 4) {
      const bool exists = all(pixel + int2(0, r) < launch.size);
      finish_quad(group, exists ? first_row + r * launch.size.x : launch.rows, quad, sums[r][q], totals[r],
                  columns);
    }
  }
}

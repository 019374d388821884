// The portable 3x3 convolution. A thread sums kPixels pixels times kQuads quads of output channels in
// registers; all threads of a workgroup read the same weights.
import conv_shape;
import blocked;
import launch;
import maximum;
#ifdef EPILOGUE
import image_epilogue;
#else
[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
#endif

#include "unrolled.slang"

[[vk::binding(1)]]
StructuredBuffer<Quad> first_source;
#ifndef EPILOGUE
[[vk::binding(2)]]
StructuredBuffer<Quad> second_source;
#endif
// Arithmetic is fp32 even where blocked tensors are fp16: summing as few as 70 products in fp16 gave seven
// times the error. Each run of weights starts with its biases.
[[vk::binding(7)]]
StructuredBuffer<float4> weights;

// backends/gpu/portable_conv.cpp has the same sizes.
[vk::constant_id(18)]
const int kPixels = 8;
#ifdef EPILOGUE
static const int kMostPixels = 4;
static const int kQuads = 1;
#else
static const int kMostPixels = 8;
static const int kQuads = 2;
#endif
static const int kWidth = 32;
static const int kHeight = 4;

static const int kTapWeights = 4 * kQuads;
static const int kStagingTurns = 7;
static const int kStagedTaps = kStagingTurns * kWidth * kHeight / kTapWeights;  // In 14 KB.

// WebGPU checks every variable index, so a tap is found once and its weights by constants.
groupshared float4 staged[kStagedTaps][kTapWeights];
static float4 sums[kMostPixels][kQuads];
static int next_weights;

// A pooling thread's pixels form two columns, so that it holds whole 2x2 blocks; otherwise one.
int2 pixel_offset(int pixel) { return kPool != 0 ? int2(pixel & 1, pixel >> 1) : int2(0, pixel); }

// Repeated loads of one pixel are left for the compiler to merge.
[ForceInline]
void add_column(StructuredBuffer<Quad> source, int column, int row_pitch, int first_tap, int taps, int step) {
  FOR_UNROLLED(ky, taps, 3) {
    float4 tap[kTapWeights];
    [ForceUnroll]
    for (int i = 0; i < kTapWeights; ++i) tap[i] = staged[first_tap + ky][i];
    FOR_UNROLLED(p, kPixels, kMostPixels) {
      const int2 offset = pixel_offset(p) * step + int2(0, ky);
      const float4 value = float4(source[column + offset.y * row_pitch + offset.x]);
      [ForceUnroll]
      for (int i = 0; i < kTapWeights; ++i)
        sums[p][i / 4] = mad(float4(value[i % 4]), tap[i], sums[p][i / 4]);
    }
  }
}

// All loads come before the first store, so that their latencies overlap.
[ForceInline]
void stage_weights(int count, int thread) {
  float4 held[kStagingTurns];
  [ForceUnroll]
  for (int turn = 0; turn < kStagingTurns; ++turn)
    held[turn] = weights[next_weights + min(turn * kWidth * kHeight + thread, count - 1)];
  GroupMemoryBarrierWithGroupSync();
  [ForceUnroll]
  for (int turn = 0; turn < kStagingTurns; ++turn) {
    const uint i = turn * kWidth * kHeight + thread;
    staged[i / kTapWeights][i % kTapWeights] = held[turn];
  }
  GroupMemoryBarrierWithGroupSync();
  next_weights += count;  // No sooner: Slang's WGSL repeats the loads where `held` is read.
}

// A thread outside the region only helps to stage the weights.
[ForceInline]
void add_source(StructuredBuffer<Quad> source, Window window, int blocks, int2 corner, int taps, int step,
                int thread, bool is_inside) {
  const int batch = kStagedTaps / (taps * taps);
  [loop]
  for (int first = 0; first < blocks; first += batch) {
    const int count = min(batch, blocks - first);
    stage_weights(count * taps * taps * kTapWeights, thread);
    [loop]
    for (int i = 0; i < (is_inside ? count : 0); ++i) {
      [loop]
      for (int kx = 0; kx < taps; ++kx) {
        add_column(source, window.pixel(corner) + (first + i) * window.plane_pitch + kx, window.row_pitch,
                   (i * taps + kx) * taps, taps, step);
      }
    }
  }
}

float4 larger(float4 a, float4 b) { return kKeepsNan != 0 ? maximum_or_nan(a, b) : max(a, b); }
float4 activate(float4 sum) { return kRelu != 0 ? larger(sum, 0) : sum; }

void write(int2 position, int quad, float4 sum) {
  if (!is_in_region(position))
    return;
#ifdef EPILOGUE
  write_epilogue(position, activate(sum).xyz, fetch_epilogue_state());
#else
  if ((kSpareChannels != 0) & (quad == output_blocks() - 1))
    sum = select(int4(3, 2, 1, 0) < kSpareChannels, 0.0, sum);
  if (quad < output_blocks())
    output[quad_index(output_window(), position, quad)] = Quad(activate(sum));
#endif
}

[shader("compute")]
[numthreads(kWidth, kHeight, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  // Channels and phases vary fastest, so that workgroups which read the same pixels run together.
  const int phase = int(group.x) % phase_count();
  const int first_quad = int(group.x) / phase_count() * kQuads;
  const int2 patch_size = pixel_offset(kPixels - 1) + 1;
  if (group.z == 0) {
#ifndef EPILOGUE
    const int threads = kWidth * kHeight;
    if (phase == 0) {
      clear_border(output, first_quad, min(first_quad + kQuads, output_blocks()),
                   int(group.y * threads + index), tiles_across(kWidth * patch_size.x) * threads);
    }
#endif
    return;
  }
  const int2 patch = int2(group.y * kWidth, group_row(group.z) * kHeight) + int2(local.xy);
  const int2 position = output_position(patch * patch_size, phase);
  const bool is_inside = all(position < evaluated_region().zw);

  next_weights = int(group.x) * (4 * taps_times_blocks() + 1) * kQuads;
  [ForceUnroll]
  for (int q = 0; q < kQuads; ++q) {
    const float4 bias = weights[next_weights++];
    [ForceUnroll]
    for (int p = 0; p < kMostPixels; ++p) sums[p][q] = bias;
  }
#ifndef EPILOGUE
  if (kUpsample != 0) {
    add_source(first_source, input_window(0), coarse_blocks(), coarse_corner(position), 2, 1, int(index),
               is_inside);
    add_source(second_source, input_window(1), fine_blocks(), fine_corner(position), 3, 2, int(index),
               is_inside);
  } else
#endif
  {
    add_source(first_source, input_window(0), fine_blocks(), fine_corner(position), 3, 1, int(index),
               is_inside);
  }

  [ForceUnroll]
  for (int q = 0; q < kQuads; ++q) {
    if (kPool != 0) {
      [ForceUnroll]
      for (int p = 0; p < kMostPixels; p += 4) {
        if (p >= kPixels)
          break;
        write((position + pixel_offset(p)) / 2, first_quad + q,
              larger(larger(sums[p][q], sums[p + 1][q]), larger(sums[p + 2][q], sums[p + 3][q])));
      }
    } else {
      FOR_UNROLLED(p, kPixels, kMostPixels) {
        write(position + pixel_offset(p) * output_step(), first_quad + q, sums[p][q]);
      }
    }
  }
}

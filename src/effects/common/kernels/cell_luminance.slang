// One workgroup for each exposure cell, which is at most 16x16 pixels. A cell with negative components
// has its luminance negated. Only such a cell has the other planes written, and read by exposure.slang.
// With STARTER it is slower but compiles sooner, since every pixel takes the path of the unusual ones.
import finite;
import gamut;
import image_read;
import launch;
import launch_images;
import repair;

[vk::constant_id(4)]
const int kMeasuresGamut = 0;
[vk::constant_id(5)]
const int kRepairs = 1;

[[vk::binding(0)]]
RWStructuredBuffer<float> cells;
[[vk::binding(1)]]
StructuredBuffer<uint> words;

static const int kSide = 16;
static const int kRowsAThread = 4;
static const int kThreads = kSide * kSide / kRowsAThread;
// Likewise, only a thread that negates its sum has an excess.
groupshared float sums[kThreads];
groupshared Excess excesses[kThreads];

Excess summed_excess() {
  Excess total = { float3(0), float3(0), float3(0), 0 };
  [loop]
  for (int i = 0; i < kThreads; ++i) {
    if (sums[i] < 0)
      total.merge(excesses[i]);
  }
  return total;
}

[shader("compute")]
[numthreads(kSide, kSide / kRowsAThread, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  const ImageLayout image = input_image(0);
  const int2 cell_count = int2(launch.output.y, launch.output.z / launch.output.y);
  const int2 cell = launch.region.xy + int2(group.xy);
  const int2 first = cell * launch.image_size / cell_count;
  const int2 end = (cell + 1) * launch.image_size / cell_count;
  // Dividing first keeps a cell of huge values from overflowing.
  const float area = float((end.x - first.x) * (end.y - first.y));
  const float3 weights = float3(0.212671, 0.715160, 0.072169) / area;

  const int2 top = first + int2(local.x, local.y * kRowsAThread);
  float sum = 0;
#ifdef STARTER
  uint unusual = (1u << clamp(end.y - top.y, 0, select(top.x < end.x, kRowsAThread, 0))) - 1;
#else
  float3 pixels[kRowsAThread];
  [ForceUnroll]
  for (int i = 0; i < kRowsAThread; ++i)
    pixels[i] = read_pixel(words, image, min(top + int2(0, i), end - 1), false);
  uint unusual = 0;
  [ForceUnroll]
  for (int i = 0; i < kRowsAThread; ++i) {
    if (any(top + int2(0, i) >= end))
      continue;
    if (!is_suspect(pixels[i]))
      sum += dot(weights, max(pixels[i], 0));
    if (is_suspect(pixels[i]) || (kMeasuresGamut != 0 && any(pixels[i] < 0)))
      unusual |= 1u << i;
  }
#endif
  // Kept apart from the usual case, because this kernel is so short that fetching its code counts.
  Excess excess = { float3(0), float3(0), float3(0), 0 };
  [loop]
  for (; unusual != 0; unusual &= unusual - 1) {
    const int2 position = top + int2(0, firstbitlow(unusual));
    float3 pixel = read_pixel(words, image, position, false);
#ifdef STARTER
    if (!is_suspect(pixel))
      sum += dot(weights, max(pixel, 0));
#endif
    if (is_suspect(pixel)) {
      if (kRepairs != 0)
        repair(words, image, launch.image_size, position, false, pixel);
      [ForceUnroll]
      for (int c = 0; c < 3; ++c) sum += weights[c] * clean(pixel[c], 0, kLargestFloat);
    }
    if (kMeasuresGamut != 0)
      excess.add(pixel, 1 / area);
  }
  if (any(excess.cover > 0) || excess.ringing > 0) {
    excesses[index] = excess;
    sum = -max(sum, 1e-30);  // Not -0, which compares as 0.
  }
  sums[index] = sum;
  GroupMemoryBarrierWithGroupSync();
  if (index != 0)
    return;
  float4 total = 0;
  float4 lowest = 0;
#ifdef STARTER
  [loop]
#else
  [ForceUnroll]
#endif
  for (int i = 0; i < kThreads / 4; ++i) {
    const float4 four = { sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3] };
    total += abs(four);
    lowest = min(lowest, four);
  }
  sum = min(dot(total, 1), kLargestFloat);
  const int place = cell.y * cell_count.x + cell.x;
  if (kMeasuresGamut != 0 && any(lowest < 0)) {
    const float3 amounts = summed_excess().amounts(sum);
    [ForceUnroll]
    for (int c = 0; c < 3; ++c) cells[(1 + c) * launch.output.z + place] = amounts[c];
    sum = -sum;
  }
  cells[place] = sum;
}

// One workgroup for each exposure cell, which is at most 16x16 pixels.
import image_read;
import launch;
import transfer;

[vk::constant_id(5)]
const int kRepairs = 1;

[[vk::binding(0)]]
RWStructuredBuffer<float> cells;
[[vk::binding(1)]]
StructuredBuffer<uint> words;

static const int kSide = 16;
static const int kRowsAThread = 4;
static const int kThreads = kSide * kSide / kRowsAThread;
groupshared float sums[kThreads];

[shader("compute")]
[numthreads(kSide, kSide / kRowsAThread, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  if (launch.requested_scale != 0)
    return;
  const ImageLayout image = input_image(0);
  const int2 cell_count = int2(launch.output.y, (launch.image_size.y + kSide - 1) / kSide);
  const int2 cell = launch.region.xy + int2(group.xy);
  const int2 first = cell * launch.image_size / cell_count;
  const int2 end = (cell + 1) * launch.image_size / cell_count;
  // Dividing first keeps a cell of huge values from overflowing.
  const float3 weights = float3(0.212671, 0.715160, 0.072169) / float((end.x - first.x) * (end.y - first.y));

  const int2 top = first + int2(local.x, local.y * kRowsAThread);
  float3 pixels[kRowsAThread];
  [ForceUnroll]
  for (int i = 0; i < kRowsAThread; ++i)
    pixels[i] = read_pixel(words, image, min(top + int2(0, i), end - 1), false);
  float sum = 0;
  uint unsound = 0;
  [ForceUnroll]
  for (int i = 0; i < kRowsAThread; ++i) {
    if (any(top + int2(0, i) >= end))
      continue;
    if (is_sound(pixels[i])) {
      sum += dot(weights, max(pixels[i], 0));
    } else {
      unsound |= 1u << i;
    }
  }
  // Kept apart from the usual case, because this kernel is so short that fetching its code counts.
  [loop]
  for (; unsound != 0; unsound &= unsound - 1) {
    const int2 position = top + int2(0, firstbitlow(unsound));
    const float3 pixel = kRepairs != 0 ? mean_of_sound_neighbours(words, image, position, false)
                                       : read_pixel(words, image, position, false);
    [ForceUnroll]
    for (int c = 0; c < 3; ++c) sum += weights[c] * clean(pixel[c], 0, kLargestFloat);
  }
  sums[index] = sum;
  GroupMemoryBarrierWithGroupSync();
  if (index != 0)
    return;
  float4 total = 0;
  [ForceUnroll]
  for (int i = 0; i < kThreads / 4; ++i)
    total += float4(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]);
  sum = min(dot(total, 1), kLargestFloat);
  cells[cell.y * cell_count.x + cell.x] = sum;
}

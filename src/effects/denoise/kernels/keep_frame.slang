// KeepFrame, with a thread for each pixel.
import denoised_pixel;
import finite;
import image_read;
import noisy_pixel;
import scale;
import temporal;

[[vk::binding(0)]]
RWStructuredBuffer<uint2> frame;
[[vk::binding(2)]]
StructuredBuffer<uint> noisy_words;
[[vk::binding(3)]]
StructuredBuffer<uint> motion_words;
[[vk::binding(4)]]
StructuredBuffer<uint> next_motion_words;
[[vk::binding(5)]]
StructuredBuffer<uint> depth_words;
[[vk::binding(6)]]
StructuredBuffer<float> exposure;

static const int kWidth = 32;
static const int kHeight = 8;
static const int kPatchWidth = kWidth + 2;
static const int kPatchPixels = kPatchWidth * (kHeight + 2);
// Of the workgroup's pixels and one more all round.
groupshared float2 motions[kPatchPixels];

static const int kForward = 0;
static const int kDistance = 2;
static const float kLongestMotion = 65504;

[ForceInline]
float2 read_motion(StructuredBuffer<uint> words, int input, int2 pixel) {
  const float2 stored = read_pixel(words, input_image(input), pixel, false).xy;
  if (!is_finite(stored.x) || !is_finite(stored.y))
    return 0;
  const float2 motion = stored * launch.motion_scale;
  return { clean(motion.x, -kLongestMotion, kLongestMotion),
           clean(motion.y, -kLongestMotion, kLongestMotion) };
}

uint depth_key(float depth) {
  if (depth_kind() == kDistance)
    return is_finite(depth) && depth > 0 ? asuint(depth) >> 16 : kFarthestKey;
  const bool is_nan = (asuint(depth) & 0x7FFFFFFF) > 0x7F800000;
  const float inside = clean(depth, 0, 1);
  const float closeness = is_nan ? 0 : depth_kind() == kForward ? 1 - inside : inside;
  return asuint(closeness + launch.depth_offset) >> 16 & 0x7FFF;
}

[shader("compute")]
[numthreads(kWidth, kHeight, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  const int2 origin = int2(group.xy) * int2(kWidth, kHeight);
  if (!is_inside(origin, launch.size))
    return;
  for (int i = int(index); i < kPatchPixels; i += kWidth * kHeight) {
    const int2 pixel = origin + int2(i % kPatchWidth, i / kPatchWidth) - 1;
    motions[i] = read_motion(motion_words, 2, clamp(pixel, 0, launch.size - 1));
  }
  GroupMemoryBarrierWithGroupSync();
  const int2 pixel = origin + int2(local.xy);
  if (!is_inside(pixel, launch.size))
    return;

  const float4 denoised = read_denoised(pixel);
  const float depth = read_channel(depth_words, input_image(4), pixel, 0);
  const float dark_floor = clean(kDarkFloor / usable(exposure[0]), 1 / kLargestColor, kLargestColor);
  const float3 residual = read_noisy_color(noisy_words, pixel) - denoised.xyz;
  const float largest = kLargestNoise / kNoiseSteps;
  const float3 relative =
      clamp(residual / norm(denoised.xyz, denoised.xyz, dark_floor), -2 * largest, 2 * largest);
  const int noise = int(min(sqrt(mean(relative * relative)), largest) * kNoiseSteps + 0.5);

  const int corner = int(local.y) * kPatchWidth + int(local.x);
  const float2 motion = motions[corner + kPatchWidth + 1];
  float2 edge = 0;
  [ForceUnroll]
  for (int i = 0; i < 9; ++i) edge = max(edge, abs(motions[corner + i / 3 * kPatchWidth + i % 3] - motion));

  frame[texel_index(kSurface, pixel, launch.size)] =
      uint2(pack_halves(motion - launch.jitter_step),
            depth_key(depth) << 17 | uint(min(max(edge.x, edge.y) * kEdgeSteps + 0.5, kLargestEdge)) << 11 |
                (uint(mean(relative) < 0 ? -noise : noise) & 0x7FF));
  frame[texel_index(kColor, pixel, launch.size)] = make_texel(denoised.xyz, 0);
  if (kIsWindow != 0 || has_alpha()) {
    const uint guess = kIsWindow != 0 ? pack_halves(read_motion(next_motion_words, 3, pixel)) : 0;
    frame[texel_index(kExtras, pixel, launch.size)] = uint2(asuint(has_alpha() ? denoised.w : 1), guess);
  }
  if (all(pixel == 0))
    frame[0] = uint2(asuint(dark_floor), 0);
}

// effects/common/repair.h explains which pixels are broken, and what is read in their place.
import image_read;

static const float kAbsurdRatio = 1e6;
static const float kAbsurdCluster = 8e9;
static const int kClusterPeers = 8;
static const uint kInfinityBits = 0x7F800000;

// As bits, in whose order NaN lies above infinity.
uint magnitude_of(float3 pixel) {
  const uint3 bits = asuint(pixel) & 0x7FFFFFFF;
  return max(bits.x, max(bits.y, bits.z));
}

// Only such a pixel can be broken.
bool is_suspect(float3 pixel) { return magnitude_of(pixel) > asuint(kAbsurdRatio); }

// Replaces a suspect pixel if it is broken, and tells whether it was.
[ForceInline]
bool repair<Words : IArray<uint>>(Words words, ImageLayout image, int2 size, int2 position, bool reads_alpha,
                                  inout float3 pixel) {
  const uint own = magnitude_of(pixel);
  const uint limit = own >= kInfinityBits ? kInfinityBits : asuint(asfloat(own) * (1 / kAbsurdRatio));
  int peers = 0;
  uint peak = own;
  bool stands_out = own >= kInfinityBits;
  // Sums of neighbours, and their count.
  float4 modest = 0;
  float4 dwarfed = 0;
  [loop]
  for (int i = 0; i < 25 && peers <= kClusterPeers; ++i) {
    const int2 offset = int2(i % 5, i / 5) - 2;
    if (i == 12 || any(uint2(position + offset) >= uint2(size)))
      continue;
    const float3 other = read_pixel(words, image, position + offset, reads_alpha);
    const uint magnitude = magnitude_of(other);
    if (magnitude >= kInfinityBits)
      continue;
    if (magnitude > limit) {
      ++peers;
      peak = max(peak, magnitude);
      continue;
    }
    stands_out = true;
    if (any(abs(offset) > 1))
      continue;
    const float4 share = float4(other, 1) / 8;  // Eight huge neighbours must not overflow.
    dwarfed += share;
    if (!is_suspect(other))
      modest += share;
  }
  if (peers > (peak > asuint(kAbsurdCluster) ? kClusterPeers : 0) || !stands_out)
    return false;
  const float4 sum = modest.w > 0 ? modest : dwarfed;
  pixel = sum.w > 0 ? sum.xyz / sum.w : float3(0);
  return true;
}

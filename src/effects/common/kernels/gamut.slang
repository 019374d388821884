// The desaturation of effects/common/gamut.h.

static const float kMostExcess = 1.25;
static const float kBackground = 1.0 / 32;
static const float kRinging = 32;
static const float kLeastCover = 1.0 / 16;
static const float kLeastBrightCover = 1.0 / 64;
static const float kMargin = 1.5;
static const float kMostProducts = 0.75;

bool is_needed(float3 amounts) { return any(amounts != 0); }

float3 desaturated(float3 color, float3 amounts) {
  const float3 own = 1 / (1 + 2 * amounts);
  return own * color + own * amounts * color.yzx + own * amounts * color.zxy;
}

float3 resaturated(float3 color, float3 amounts) {
  const float3 sums = color * (1 + 2 * amounts);
  const float3 p = amounts.yzx;
  const float3 q = amounts.zxy;
  return ((1 - p * q) * sums + amounts * ((q - 1) * sums.yzx + (p - 1) * sums.zxy)) /
         (1 - dot(amounts, p) + 2 * amounts.x * amounts.y * amounts.z);
}

float3 invertible(float3 amounts) {
  const float products = dot(amounts, amounts.yzx);
  return products > kMostProducts ? amounts * sqrt(kMostProducts / products) : amounts;
}

// Here the sums are means over the cell, which cannot overflow.
struct Excess {
  float3 negative;
  float3 others;
  float3 cover;
  float ringing;

  [mutating]
  void add(float3 color, float share) {
    const float3 part = color * share;
    const float3 sums = part.yzx + part.zxy;
    const float3 below = max(-part, 0);
    const float3 counts = select(part < 0, step(below, kMostExcess * sums), float3(0));
    negative += counts * below;
    others += counts * sums;
    cover += counts * share;
    ringing += dot(1 - counts, below);
  }

  [mutating]
  void merge(Excess other) {
    negative += other.negative;
    others += other.others;
    cover += other.cover;
    ringing += other.ringing;
  }

  float3 amounts(float luminance) {
    const float3 doubt = kBackground * luminance + kRinging * max(1 - 2 * cover, 0) * ringing;
    const float3 brightness = saturate(others / (cover * luminance) - 1);
    const float3 spot = min(cover / kLeastBrightCover, 1);
    const float3 weight = max(min(cover / kLeastCover, 1), brightness * spot * spot);
    return select(cover > 0, kMargin * weight * negative / (others + doubt), float3(0));
  }
};

// The desaturation of graph/gamut.h.

static const float kMostExcess = 2;
static const float kBackground = 1.0 / 32;
static const float kMargin = 1.5;
static const float kMostProducts = 0.75;

bool is_needed(float3 amounts) { return any(amounts != 0); }

float3 desaturated(float3 colour, float3 amounts) {
  const float3 own = 1 / (1 + 2 * amounts);
  return own * colour + own * amounts * colour.yzx + own * amounts * colour.zxy;
}

float3 resaturated(float3 colour, float3 amounts) {
  const float3 sums = colour * (1 + 2 * amounts);
  const float3 p = amounts.yzx;
  const float3 q = amounts.zxy;
  return ((1 - p * q) * sums + amounts * ((q - 1) * sums.yzx + (p - 1) * sums.zxy)) /
         (1 - dot(amounts, p) + 2 * amounts.x * amounts.y * amounts.z);
}

float3 invertible(float3 amounts) {
  const float products = dot(amounts, amounts.yzx);
  return products > kMostProducts ? amounts * sqrt(kMostProducts / products) : amounts;
}

struct Excess {
  float3 negative;
  float3 others;

  [mutating]
  void add(float3 colour) {
    const float3 sums = colour.yzx + colour.zxy;
    const float3 counts = select(colour < 0, step(-colour, kMostExcess * sums), float3(0));
    negative -= counts * colour;
    others += counts * sums;
  }

  float3 amounts(float summed_luminance) {
    return select(negative > 0, kMargin * negative / (others + kBackground * summed_luminance), float3(0));
  }
};

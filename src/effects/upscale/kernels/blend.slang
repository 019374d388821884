// The post-process of one pixel, once its history, its samples and the network's factors are fetched.
import frame;

static const int kHeads = 6;
static const int kBlendHead = 1;
static const float kLeastFilterWeight = 1e-7;
static const float kLeastAlpha = 0.05;
static const float kAlphaRange = 0.35;
static const float kShownMotion = 8;
static const float kShownMismatch = 0.25;

// Its bytes are made unsigned.
uint head_word(int2 position, int head) {
  return third_words[(position.y * network_size().x + position.x) * kHeads + head] ^ kSignBits;
}

// Catmull-Rom without its corners, for pixels that moved by this much.
struct Spline {
  int2 back;  // From a pixel to the first of its four by four.
  float2 first;
  float2 middle;
  float2 last;
  float2 fraction;

  __init(float2 moved) {
    back = int2(floor(-moved)) - 1;
    const float2 t = -moved - floor(-moved);
    const float2 bulge = 0.5 * t * (1 - t);
    last = -bulge * t;
    first = -bulge - last;
    middle = 1 + bulge;
    fraction = t * (t * (2 - 1.5 * t) + 0.5) / middle;
  }

  // The pixel's four by four start at (x, y) among these.
  [ForceInline]
  float3 apply<let N : int>(float3 texels[N][N], int x, int y) {
    float3 rows[4];
    [ForceUnroll]
    for (int k = 0; k < 4; ++k) rows[k] = lerp(texels[y + k][x + 1], texels[y + k][x + 2], fraction.x);
    const float3 centre = lerp(rows[1], rows[2], fraction.y);
    const float3 left = lerp(texels[y + 1][x], texels[y + 2][x], fraction.y);
    const float3 right = lerp(texels[y + 1][x + 3], texels[y + 2][x + 3], fraction.y);
    const float scale = 1 / (middle.y + middle.x * (first.y + last.y));
    const float across = scale * middle.y;
    const float down = scale * middle.x;
    float3 sum = centre * (across * middle.x) + left * (across * first.x) + right * (across * last.x) +
                 rows[0] * (down * first.y) + rows[3] * (down * last.y);
    [branch]
    if (smallest(sum) < 0) {
      sum = clamp(sum, min(min(centre, min(left, right)), min(rows[0], rows[3])),
                  max(max(centre, max(left, right)), max(rows[0], rows[3])));
    }
    return exposed(sum);
  }

  // The history under N - 3 by N - 3 pixels. After a reset there is nothing to read, and perhaps NaN.
  [ForceInline]
  void sample<let N : int>(int2 pixel, out float3 kept[(N - 3) * (N - 3)]) {
    kept = {};
    if (is_reset())
      return;
    const int2 size = before().history;
    float3 texels[N][N] = {};
    [ForceUnroll]
    for (int i = 0; i < N * N; ++i) {
      const int2 position = clamped(pixel + back + int2(i % N, i / N), size);
      if (i % N % (N - 1) != 0 || i / N % (N - 1) != 0)
        texels[i / N][i % N] = history_texel(position.y * size.x + position.x);
    }
    [ForceUnroll]
    for (int i = 0; i < (N - 3) * (N - 3); ++i) kept[i] = apply<N>(texels, i & 1, i >> 1);
  }
};

// What the pre-process found for the render pixel under an output pixel.
struct Surface {
  uint notes;
  float2 given;  // Its motion in render pixels.
  float2 moved;  // And in output pixels.

  [ForceInline]
  __init(int2 position) {
    notes = next_state[now().notes() + now().index(position)];
    given = read_motion(position + offset_in(notes));
    moved = given * (doubles() ? float2(2) : ratio());
    if (dot(moved, moved) <= kStillMotion)
      moved = 0;
  }
};

struct Blend {
  float3 kept;
  float3 fresh;
  float3 centre;
  float theta;
  float alpha;

  // `factors` are the blend head's. `centre` counts only where a sample landed in the pixel.
  [mutating]
  void set_factors(float2 factors, int2 pixel, float2 moved, bool was_hit) {
    const float2 origin = float2(pixel) + 0.5 - moved;
    theta = !is_reset() && all(origin >= 0) && all(origin < float2(before().history)) ? factors.x : 0;
    alpha = was_hit ? kLeastAlpha + kAlphaRange * factors.y : 0;
  }

  // Undoes the tone mapping of a mix of two tone-mapped colours. One minus the mix's largest channel would
  // cancel for bright pixels, so it is summed from its parts.
  float3 result() {
    const float3 mixed = lerp(fresh, kept, theta);
    const float2 tops = max(float2(largest(mixed), largest(centre)), 0);
    const float2 weights = float2(1 - alpha, alpha) * (1 + tops.yx);
    // The second is the gap of a channel that is 0, for a mix that has only negative ones.
    const float gap =
        min(smallest((tops.x - mixed) * weights.x + (tops.y - centre) * weights.y), dot(tops, weights));
    const float rest = weights.x + weights.y + gap;
    return clamp((mixed * weights.x + centre * weights.y) * (1 / rest * (1 / exposure())), -kLargestResult,
                 kLargestResult);
  }

  // In the order of nss::View.
  float3 debug_view(Surface surface) {
    switch (chosen_view()) {
      case 1: return float3(saturate(0.5 + surface.given / (2 * kShownMotion)), 0.5);
      case 2: return float3(float(surface.notes >> 24) / 255);
      case 3: return float3(theta);
      default: return saturate(abs(tone_mapped(kept) - tone_mapped(fresh)) / kShownMismatch);
    }
  }
};

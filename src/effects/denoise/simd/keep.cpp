// KeepFrame, KeepSamples and KeepResult, a tile at a time.
#include "effects/denoise/simd/normals.h"
#include "effects/denoise/simd/texels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using namespace temporal;

static_assert(kTemporalTile.width <= kSpanPixels);

// A row of a tile, as Encode reads it before the transfer curve.
void read_noisy(const TemporalJob& job, int input, const Rect& tile, int y, float low, Span& span) {
  read_span(job.images[input], tile.x0, y, tile.width(), span);
  if (job.stage.repair) repair_span(job.images[input], tile.x0, y, tile.width(), span, nullptr);
  for (int i = 0; i < 3 * tile.width(); i += kLanes)
    store(clean(load(span.values + i), low, kLargestColor), span.values + i);
}

void read_noisy_color(const TemporalJob& job, const Rect& tile, int y, Span& span) {
  read_noisy(job, 1, tile, y, job.stage.repair ? -kLargestColor : 0, span);
}

HWY_INLINE Quad read_denoised(const TemporalJob& job, int x, int y) {
  const Quad stored = load_color(reinterpret_cast<const float*>(job.images[0].at(x, y)));
  return clamped(stored, all(-kLargestColor), all(kLargestColor));
}

// A row of a tile's motion, and a pixel more at each end.
struct MotionRow {
  static constexpr int kLength = kTemporalTile.width + 2;
  std::array<float, kLength + kLanes> x{};
  std::array<float, kLength + kLanes> y{};

  void read(const TemporalJob& job, int input, const Rect& tile, int row) {
    const Extent size = job.frame.size;
    const auto fill = [&](int first, int column, int count) HWY_ATTR {
      Span span;
      read_span(job.images[input], column, std::clamp(row, 0, size.height - 1), count, span);
      for (int i = 0; i < count; ++i) {
        const float* stored = span.values + 3 * i;
        const bool is_sound = std::isfinite(stored[0]) && std::isfinite(stored[1]);
        x[first + i] = is_sound ? std::clamp(stored[0] * job.frame.motion_scale[0], -kHalfMax, kHalfMax) : 0;
        y[first + i] = is_sound ? std::clamp(stored[1] * job.frame.motion_scale[1], -kHalfMax, kHalfMax) : 0;
      }
    };
    fill(0, std::max(tile.x0 - 1, 0), 1);
    fill(1, tile.x0, tile.width());
    fill(1 + tile.width(), std::min(tile.x1, size.width - 1), 1);
  }

  [[nodiscard]] uint32_t packed(int i, std::array<float, 2> less) const {
    return pack_halves(hn::Dup128VecFromValues(kQuads, x[1 + i] - less[0], y[1 + i] - less[1], 0, 0))[0];
  }
};

void find_edges(const std::array<MotionRow, 3>& rows, const MotionRow& middle, int count, float* edges) {
  for (int i = 0; i < count; i += kLanes) {
    const Vector x = hn::LoadU(kFloats, &middle.x[i + 1]);
    const Vector y = hn::LoadU(kFloats, &middle.y[i + 1]);
    Vector edge = splat(0);
    for (const MotionRow& row : rows) {
      for (int column = i; column < i + 3; ++column) {
        edge = hn::Max(edge, hn::Max(hn::AbsDiff(hn::LoadU(kFloats, &row.x[column]), x),
                                     hn::AbsDiff(hn::LoadU(kFloats, &row.y[column]), y)));
      }
    }
    store(hn::Min(hn::MulAdd(edge, splat(kEdgeSteps), splat(0.5)), splat(kLargestEdge)), edges + i);
  }
}

HWY_INLINE uint32_t depth_key(const Frame& frame, float depth) {
  if (frame.depth == Depth::kDistance)
    return std::isfinite(depth) && depth > 0 ? std::bit_cast<uint32_t>(depth) >> 16 : kFarthestKey;
  const float inside = std::clamp(depth, 0.0F, 1.0F);
  const float closeness = std::isnan(depth) ? 0 : frame.depth == Depth::kForward ? 1 - inside : inside;
  return std::bit_cast<uint32_t>(closeness + frame.depth_offset) >> 16 & 0x7FFF;
}

HWY_INLINE uint32_t noise_bits(Quad noisy, Quad denoised, float floor) {
  constexpr float kLargest = kLargestNoise / kNoiseSteps;
  const Quad relative =
      clamped((noisy - denoised) / norm(denoised, denoised, floor), all(-2 * kLargest), all(2 * kLargest));
  const auto noise = static_cast<int>(
      std::floor(std::min(std::sqrt(mean_of(relative * relative)), kLargest) * kNoiseSteps + 0.5F));
  return (mean_of(relative) < 0 ? -noise : noise) & 0x7FF;
}

void keep_frame(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Frame& frame = job.frame;
  const Planes kept(job.output, frame.size);
  const float scale = scale_in(reinterpret_cast<const float*>(job.tensors[5]));
  const float floor = std::clamp(kDarkFloor / scale, 1 / kLargestColor, kLargestColor);
  if (tile.x0 == 0 && tile.y0 == 0) kept.header() = {std::bit_cast<uint32_t>(floor), 0};
  std::array<MotionRow, 3> motions;
  MotionRow guesses;
  for (const int y : {tile.y0 - 1, tile.y0}) motions[(y + 3) % 3].read(job, 2, tile, y);
  for (int y = tile.y0; y < tile.y1; ++y) {
    Span noisy;
    Span depths;
    HWY_ALIGN float edges[kSpanPixels];
    read_noisy_color(job, tile, y, noisy);
    read_span(job.images[4], tile.x0, y, tile.width(), depths);
    motions[(y + 1) % 3].read(job, 2, tile, y + 1);
    if (job.stage.is_window) guesses.read(job, 3, tile, y);
    find_edges(motions, motions[y % 3], tile.width(), edges);
    for (int i = 0, x = tile.x0; x < tile.x1; ++i, ++x) {
      const Quad denoised = read_denoised(job, x, y);
      kept.at(kSurface, x, y) = {motions[y % 3].packed(i, frame.jitter_step),
                                 depth_key(frame, depths.values[3 * i]) << 17 |
                                     static_cast<uint32_t>(edges[i]) << 11 |
                                     noise_bits(load_color(noisy.values + 3 * i), denoised, floor)};
      kept.at(kColor, x, y) = make_texel(denoised);
      if (!job.stage.is_window && frame.has_alpha == 0) continue;
      const float alpha =
          frame.has_alpha != 0 ? reinterpret_cast<const float*>(job.images[0].at(x, y))[3] : 1;
      kept.at(kExtras, x, y) = {std::bit_cast<uint32_t>(alpha), guesses.packed(i, {})};
    }
  }
}

HWY_INLINE uint32_t pack_guide(const float* guide, float steps, int zero) {
  const Quad exact = hn::MulAdd(load_color(guide), all(steps), all(static_cast<float>(zero)));
  const std::array codes = lanes_of(clamped(exact, all(0), all(kLargestGuideCode)) + all(0.5F));
  return static_cast<int>(codes[0]) | static_cast<int>(codes[1]) << 10 | static_cast<int>(codes[2]) << 20;
}

void keep_samples(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Planes kept(job.output, job.frame.size, kResidual);
  Span noisy;
  Span albedo{};
  Span normal{};
  for (int y = tile.y0; y < tile.y1; ++y) {
    read_noisy_color(job, tile, y, noisy);
    if (job.images[2].channels != 0) read_noisy(job, 2, tile, y, job.stage.repair ? -1 : 0, albedo);
    if (job.images[3].channels != 0) {
      read_noisy(job, 3, tile, y, -1, normal);
      decode_normals(job.normal_encoding, normal, tile.width());
    }
    for (int i = 0, x = tile.x0; x < tile.x1; i += 3, ++x) {
      kept.at(kResidual, x, y) = make_texel(load_color(noisy.values + i) - read_denoised(job, x, y));
      kept.at(kGuides, x, y) = {pack_guide(albedo.values + i, kAlbedoSteps, kAlbedoZero),
                                pack_guide(normal.values + i, kNormalSteps, kNormalZero)};
    }
  }
}

void keep_result(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Planes blends(job.tensors[1], job.frame.size, kResult);
  const Planes kept(job.output, job.frame.size, kResult);
  for (int y = tile.y0; y < tile.y1; ++y) {
    for (int x = tile.x0; x < tile.x1; ++x) {
      const Texel& blend = blends.at(kResult, x, y);
      const float share = tag_of(blend) / kLargestTag;
      kept.at(kResult, x, y) =
          make_texel(all(1 - share) * read_denoised(job, x, y) + all(share) * color_of(blend));
    }
  }
}

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::KeepKernels mf::cpu::KeepKernels::MF_SIMD_TABLE{
    HWY_NAMESPACE::keep_frame, HWY_NAMESPACE::keep_samples, HWY_NAMESPACE::keep_result};

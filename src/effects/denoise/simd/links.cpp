// Compare, Judge, Accumulate and Blend, a tile at a time.
#include "effects/denoise/simd/paths.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using namespace temporal;

Planes own_frame(const TemporalJob& job) { return {job.tensors[0], job.frame.size}; }
Planes neighbour(const TemporalJob& job, int link) {
  return {job.tensors[1 + link], job.frame.previous_size};
}

// Calls visit(link, its frame, the path there) for each link below `end`.
template <class Visit>
HWY_INLINE void for_each_link(const TemporalJob& job, const Path& start, int end, const Visit& visit) {
  for (int direction = 0; direction < 2; ++direction) {
    Path path = start;
    Planes here = own_frame(job);
    for (int link = direction; link < end && job.frame.has_link(link); link += 2) {
      const Planes there = neighbour(job, link);
      path.follow(link, here, there);
      visit(link, there, path);
      here = there;
    }
  }
}

HWY_INLINE void compare_pixel(const TemporalJob& job, int x, int y, std::array<Cell, kLinks>& sums) {
  const Planes own = own_frame(job);
  const Path start(own, x, y);
  const Quad color = color_of(own.at(kColor, x, y));
  const float noise = start.surface.noise();
  for_each_link(job, start, job.stage.links(), [&](int link, const Planes& frame, const Path& path) HWY_ATTR {
    if (!path.is_whole) return;
    const Quad other = sample<2>(frame, kColor, path.position);
    const Quad contrast = (color - other) / norm(color, other, std::bit_cast<float>(own.header()[0]));
    const float there = job.stage.is_window ? Surface{frame.at(kSurface, x, y)}.noise() : 0;
    const float shared = std::copysign(std::min(squared(noise), squared(there)), noise * there);
    Cell& cell = sums[link];
    cell.first = cell.first + contrast + hn::Dup128VecFromValues(kQuads, 0, 0, 0, 1);
    cell.second = cell.second + hn::Dup128VecFromValues(kQuads, mean_of(contrast * contrast), squared(noise),
                                                        squared(path.surface.noise()), shared);
  });
}

void compare(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Cells cells(job.output, job.frame.size);
  for (int row = tile.y0; row < tile.y1; ++row) {
    for (int column = tile.x0; column < tile.x1; ++column) {
      std::array<Cell, kLinks> sums;
      const Rect pixels = intersection({column * kCell, row * kCell, (column + 1) * kCell, (row + 1) * kCell},
                                       job.frame.size.rect());
      for (int y = pixels.y0; y < pixels.y1; ++y)
        for (int x = pixels.x0; x < pixels.x1; ++x) compare_pixel(job, x, y, sums);
      for (int link = 0; link < job.stage.links(); ++link) {
        hn::StoreU(sums[link].first, kQuads, cells.at(link, column, row));
        hn::StoreU(sums[link].second, kQuads, cells.at(link, column, row) + 4);
      }
    }
  }
}

// The weighted means of the cells around one.
struct Pool {
  CellSums sums;
  float count;
  Quad contrast;
  float variance;

  HWY_INLINE Pool(const Cells& cells, int link, int x, int y, int radius) {
    Cell sum;
    const Rect around =
        intersection({x - radius, y - radius, x + radius + 1, y + radius + 1}, cells.size().rect());
    for (int row = around.y0; row < around.y1; ++row) {
      Cell line;
      for (int column = around.x0; column < around.x1; ++column)
        line.add(cells.at(link, column, row), kCellWeights[std::abs(column - x)]);
      sum.first = hn::MulAdd(line.first, all(kCellWeights[std::abs(row - y)]), sum.first);
      sum.second = hn::MulAdd(line.second, all(kCellWeights[std::abs(row - y)]), sum.second);
    }
    sums = sum.as<CellSums>();
    count = sums.count + kLeastCount;
    contrast = first_three(sum.first) / all(count);
    variance = sums.own_variance / count + kLeastVariance;
  }

  // The mean of <(q - center)^2>, over the variance.
  [[nodiscard]] HWY_INLINE float spread(Quad center) const {
    return std::max(sums.squared_contrast / count + mean_of(center * (center - contrast - contrast)), 0.0F) /
           variance;
  }
};

HWY_INLINE Verdict judge_cell(const Cells& cells, int link, int x, int y) {
  const Pool wide(cells, link, x, y, kWideRadius);
  const Pool close(cells, link, x, y, 1);
  const float significance =
      mean_of(wide.contrast * wide.contrast) * wide.count / (kSignificance * wide.variance);
  const Quad shift = wide.contrast * all(significance / (1 + significance));
  const float near_spread = kNearWeight * close.spread(shift);
  const float other_variance = wide.sums.other_variance / wide.count + kLeastVariance;
  const float doubt = squared(near_spread) * near_spread + squared(kWideWeight * wide.spread(wide.contrast)) +
                      squared(kShiftWeight * mean_of(shift * shift)) +
                      squared(squared(other_variance / (kNoisierRatio * wide.variance)));
  const float shared = wide.sums.shared_variance / (wide.count * wide.variance);
  const std::array lanes = lanes_of(shift);
  return {
      .shift = {lanes[0], lanes[1], lanes[2]},
      .trust = 1 / (1 + doubt),
      .variance = close.variance,
      .independence = std::clamp((kSharedBySeed - shared) / (kSharedBySeed - kSharedByChance), 0.0F, 1.0F)};
}

void judge(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Cells cells(job.tensors[0], job.frame.size);
  const Cells verdicts(job.output, job.frame.size);
  for (int link = 0; link < job.stage.links(); ++link) {
    for (int y = tile.y0; job.frame.has_link(link) && y < tile.y1; ++y) {
      for (int x = tile.x0; x < tile.x1; ++x) {
        const Verdict verdict = judge_cell(cells, link, x, y);
        std::memcpy(verdicts.at(link, x, y), &verdict, sizeof(verdict));
      }
    }
  }
}

HWY_INLINE Quad codes_of(uint32_t guide) {
  const auto code = [&](int c) { return static_cast<int32_t>(guide >> 10 * c & 1023); };
  return hn::ConvertTo(kQuads,
                       hn::Dup128VecFromValues(hn::RebindToSigned<Quads>(), code(0), code(1), code(2), 0));
}

HWY_INLINE void accumulate_pixel(const TemporalJob& job, int x, int y) {
  const Center center(own_frame(job), kColor, x, y);
  const Cells verdicts(job.tensors[1 + kLinks], job.frame.size);
  Quad noisy = all(0);
  Quad albedo = all(0);
  Quad normal = all(0);
  float samples = 0;
  const auto add_sample = [&](const Planes& frame, const Path& path, Quad color, Quad gain,
                              float weight) HWY_ATTR {
    const Texel& guides = frame.at(kGuides, path.x, path.y);
    noisy = hn::MulAdd(hn::MulAdd(gain, color_of(frame.at(kResidual, path.x, path.y)), color), all(weight),
                       noisy);
    albedo = hn::MulAdd(codes_of(guides[0]), all(weight), albedo);
    normal = hn::MulAdd(codes_of(guides[1]), all(weight), normal);
    samples += weight;
  };
  add_sample(own_frame(job), center.path, center.color, all(1), 1);
  Quad blend = center.color;
  float blended = 1;
  float variance = 0;
  for_each_link(job, center.path, kLinks, [&](int link, const Planes& frame, const Path& path) HWY_ATTR {
    const Offer offer = center.weigh(frame, kColor, path, verdicts, link);
    const float weight = path.is_whole ? 1 / (1 + kWindowDoubt * offer.doubt) : 0;
    const Quad shift = clamped(offer.shift, all(-kLargestShift), all(kLargestShift));
    add_sample(frame, path, offer.relit, (all(1) + shift) / (all(1) - shift), weight * offer.independence);
    blend = hn::MulAdd(offer.in_range, all(weight), blend);
    blended += weight;
    variance = std::max(variance, offer.variance);
  });

  noisy = noisy / all(samples);
  const std::array color =
      lanes_of(hn::IfThenElse(hn::Lt(center.color, all(0)), noisy, hn::Max(noisy, all(0))));
  const std::array guides{pack_halves((albedo / all(samples) - all(kAlbedoZero)) / all(kAlbedoSteps)),
                          pack_halves((normal / all(samples) - all(kNormalZero)) / all(kNormalSteps))};
  const Texel texel =
      make_texel(blend / all(blended), kLargestTag * kBlendShare / (1 + variance / kHeavyVariance));
  const auto place = [&](AveragePart part, int words) {
    return job.output + sizeof(uint32_t) * (part * plane_texels(job.frame.size) +
                                            words * (int64_t{y} * job.frame.size.width + x));
  };
  constexpr size_t kGuideBytes = 3 * sizeof(uint16_t);
  std::memcpy(place(kAverageColor, 3), color.data(), 3 * sizeof(float));
  std::memcpy(place(kAverageGuides, 3), guides[0].data(), kGuideBytes);
  std::memcpy(place(kAverageGuides, 3) + kGuideBytes, guides[1].data(), kGuideBytes);
  std::memcpy(place(kAverageBlend, 2), texel.data(), sizeof(texel));
}

void accumulate(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  for (int y = tile.y0; y < tile.y1; ++y)
    for (int x = tile.x0; x < tile.x1; ++x) accumulate_pixel(job, x, y);
}

// Gives what the view shows.
HWY_INLINE Quad blend_pixel(const TemporalJob& job, int x, int y) {
  const bool is_window = job.stage.is_window;
  const int plane = is_window ? kResult : kColor;
  const Center center(own_frame(job), plane, x, y);
  const Cells verdicts(job.tensors[3], job.frame.size);
  Quad sum = center.color;
  float total = 1;
  bool was_seen = false;
  Quad mismatch = all(0);
  for_each_link(job, center.path, is_window ? 2 : 1,
                [&](int link, const Planes& frame, const Path& path) HWY_ATTR {
                  const Offer offer = center.weigh(frame, plane, path, verdicts, link);
                  if (link == 0) {
                    was_seen = path.is_whole;
                    mismatch = hn::Abs(offer.contrast);
                  }
                  if (!path.is_whole) return;
                  const float frames = tag_of(frame.at(plane, path.x, path.y)) / kTagsAFrame;
                  const float weight = is_window ? 1 / (1 + kWindowDoubt * offer.doubt)
                                                 : frames / (1 + frames * (offer.doubt + kLeastDoubt));
                  sum = hn::MulAdd(offer.in_range, all(weight), sum);
                  total += weight;
                });
  const Quad color = hn::Min(sum / all(total), all(job.frame.ceiling));
  if (!is_window) {
    const Planes history(job.tensors[4], job.frame.size);
    history.at(kSurface, x, y) = center.path.surface.texel;
    history.at(kColor, x, y) = make_texel(color, total * kTagsAFrame);
  }
  switch (job.frame.view) {
    case temporal::View::kResult: break;
    case temporal::View::kMotion:
      return clamped(hn::MulAdd(center.path.surface.motion(), all(0.5F / kFullMotion), all(0.5F)), all(0),
                     all(1));
    case temporal::View::kDisocclusion: return all(was_seen ? 0 : 1);
    case temporal::View::kBlend: return all(1 - 1 / total);
    case temporal::View::kMismatch: return mismatch;
  }
  return color;
}

void blend(const TemporalJob& job, const Rect& tile, std::byte* /*scratch*/) {
  const Pixels& output = job.output_image;
  const float largest = output.type == ElementType::kFloat16 ? kHalfMax : kLargestColor;
  const Planes own = own_frame(job);
  // One that has no strides stands for an alpha of 1.
  float opaque = 1;
  Pixels alpha{.origin = reinterpret_cast<std::byte*>(&opaque), .channels = 1};
  if (job.frame.has_alpha != 0) {
    alpha.origin = reinterpret_cast<std::byte*>(own.row(kExtras, 0));
    alpha.pixel_stride = sizeof(Texel);
    alpha.row_stride = alpha.pixel_stride * job.frame.size.width;
  }
  Span span{};
  for (int y = tile.y0; y < tile.y1; ++y) {
    for (int x = tile.x0; x < tile.x1; ++x) {
      Quad color = first_three(blend_pixel(job, x, y));
      if (output.channels == 1) color = all(mean_of(color));
      hn::StoreU(clamped(color, all(-largest), all(largest)), kQuads, span.values + 3 * (x - tile.x0));
    }
    write_span(span, output, tile.x0, y, tile.width());
    if (output.channels == 4) copy_grey(alpha, output.channel(3), tile.x0, y, tile.width());
  }
}

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::LinkKernels mf::cpu::LinkKernels::MF_SIMD_TABLE{
    HWY_NAMESPACE::compare, HWY_NAMESPACE::judge, HWY_NAMESPACE::accumulate, HWY_NAMESPACE::blend};

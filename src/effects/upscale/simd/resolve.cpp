// op::NssResolve, with an output pixel in each lane. The ratio is at least 1, so the render pixels that a
// vector needs lie within one vector, and a permutation spreads them.
#include "effects/upscale/simd/pixels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using namespace nss;

constexpr int kNotesPlane = kOwnPlane;  // Head h is in the plane h after it.
static_assert(kNotesPlane + kHeads == NssPatch::kPlanes && kFeedbackHead == 0);

int floor_div(int value, int divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

// What one axis of a tile's pixels reads. The lanes past its end repeat the last.
struct AxisTable {
  static constexpr int kLength = kNssTile.width + kWindow;

  AxisTable(const Frame& frame, int index, int first, int end) {
    const Axis& axis = frame.axes[index];
    const int last = axis.padded() - 1;
    const int shift = frame.sample_shift(index);
    const int length = round_up(end - first, kLanes) + kWindow - 1;
    for (int i = 0; i < length; ++i) {
      const int twice = (2 * std::min(first + i, end - 1) + 1) * axis.render;
      const int before = floor_div(twice - axis.output, 2 * axis.output);
      nearest[i] = std::min(twice / (2 * axis.output), last);
      low[i] = std::clamp(before, 0, last);
      high[i] = std::min(before + 1, last);
      fraction[i] =
          static_cast<float>(twice - (2 * before + 1) * axis.output) / static_cast<float>(2 * axis.output);
      const int pixel = std::min(first + i - 1, end + 1);
      const int latest = floor_div((pixel + 1) * axis.render - shift, axis.output);
      const bool is_new = latest > floor_div(pixel * axis.render - shift, axis.output);
      sample[i] = std::clamp(latest, 0, last);
      lands[i] = is_new && (latest >= 0 || frame.doubles()) ? 1 : 0;
    }
    reach = {std::max(std::min(sample[0], nearest[0] - 1), 0),
             std::min(std::max(sample[length - 1], nearest[length - 1] + 1), last) + 1};
  }

  std::array<int32_t, kLength> nearest;
  std::array<int32_t, kLength> low;  // These two and the fraction interpolate the network's outputs.
  std::array<int32_t, kLength> high;
  std::array<float, kLength> fraction;
  // For the windows, so they start one pixel earlier.
  std::array<int32_t, kLength> sample;
  std::array<float, kLength> lands;
  std::pair<int, int> reach;
};

// Loads the columns that a table names from a row of the patch.
class Columns {
 public:
  HWY_INLINE explicit Columns(const int32_t* table)
      : first_(table[0]),
        lanes_(hn::IndicesFromVec(kFloats, hn::LoadU(kIntegers, table) - whole(table[0]))) {}

  [[nodiscard]] HWY_INLINE Vector floats(const NssPatch& patch, int plane, int y) const {
    return hn::TableLookupLanes(hn::LoadU(kFloats, patch.at(plane, first_, y)), lanes_);
  }
  [[nodiscard]] HWY_INLINE IntegerVector words(const NssPatch& patch, int plane, int y) const {
    return hn::BitCast(kIntegers, floats(patch, plane, y));
  }

 private:
  int first_;
  decltype(hn::IndicesFromVec(kFloats, IntegerVector())) lanes_;
};

// Along one axis: the four pixels' indices, and the weights of the first, the middle two and the last.
struct Spline {
  HWY_INLINE Spline(IntegerVector pixel, Vector moved, int extent, int stride) {
    const Vector back = hn::Floor(hn::Neg(moved));
    const Vector t = hn::Neg(moved) - back;
    const Vector bulge = splat(0.5) * t * (splat(1) - t);
    last = hn::Neg(bulge * t);
    first = hn::Neg(bulge) - last;
    middle = splat(1) + bulge;
    fraction = t * hn::MulAdd(t, hn::MulAdd(t, splat(-1.5), splat(2)), splat(0.5)) / middle;
    for (int i = 0; i < 4; ++i)
      index[i] = inside(pixel + truncated(back) + whole(i - 1), extent) * whole(stride);
  }

  Vector first, middle, last, fraction;
  IntegerVector index[4];
};

// Undoes the tone mapping of a mix of two tone-mapped colours. One minus the mix's largest channel would
// cancel for bright pixels, so it is summed from its parts.
HWY_INLINE Colors mix_tone_mapped(const Colors& a, const Colors& b, Vector t) {
  const Vector top_a = hn::Max(largest(a), splat(0));
  const Vector top_b = hn::Max(largest(b), splat(0));
  const Vector weight_a = (splat(1) - t) * (splat(1) + top_b);
  const Vector weight_b = t * (splat(1) + top_a);
  const Colors gaps = add_scaled(scaled({top_a - a.r, top_a - a.g, top_a - a.b}, weight_a),
                                 {top_b - b.r, top_b - b.g, top_b - b.b}, weight_b);
  // The gap of a channel that is 0, for a mix that has only negative ones.
  const Vector widest = hn::MulAdd(top_b, weight_b, top_a * weight_a);
  return scaled(add_scaled(scaled(a, weight_a), b, weight_b),
                splat(1) / (weight_a + weight_b + hn::Min(smallest(gaps), widest)));
}

class Resolver {
 public:
  Resolver(const NssJob& job, const Rect& tile, std::byte* scratch)
      : job_(job),
        frame_(job.frame),
        tile_(tile),
        columns_(frame_, 0, tile.x0, tile.x1),
        rows_(frame_, 1, tile.y0, tile.y1),
        patch_{scratch, columns_.reach.first, rows_.reach.first},
        layout_(frame_.axes, job.history),
        old_history_{frame_.previous[0].history(), frame_.previous[1].history()},
        history_width_(frame_.axes[0].history()) {
    for (const int axis : {0, 1})
      ratio_[axis] =
          static_cast<float>(frame_.axes[axis].output) / static_cast<float>(frame_.axes[axis].render);
  }

  void stage() const {
    const Rect area{patch_.x0, patch_.y0, columns_.reach.second, rows_.reach.second};
    const int width = frame_.axes[0].padded();
    stage_color_and_motion(job_, patch_, area);
    for (int y = area.y0; y < area.y1; ++y) {
      std::memcpy(patch_.at(kNotesPlane, area.x0, y),
                  job_.next_state + layout_.notes + int64_t{y} * width + area.x0,
                  area.width() * sizeof(int32_t));
      for (int x = area.x0; x < area.x1; ++x)
        for (int head = 1; head < kHeads; ++head)
          std::memcpy(patch_.at(kNotesPlane + head, x, y), heads(x, y, head), kHeadChannels);
    }
    // The tiles cover the padded render size too.
    for (int y = tile_.y0; y < std::min(tile_.y1, frame_.axes[1].padded()); ++y) {
      for (int x = tile_.x0; x < std::min(tile_.x1, width); ++x)
        std::memcpy(job_.next_state + layout_.feedback + int64_t{y} * width + x, heads(x, y, kFeedbackHead),
                    kHeadChannels);
    }
  }

  template <int kWords>
  void resolve_row(int y) const {
    Span span;
    for (int x = tile_.x0; x < tile_.x1; x += kLanes) {
      Colors shown = resolve<kWords>(x, y);
      if (job_.output.type == ElementType::kFloat16) shown = limited(shown, kHalfMax);
      hn::StoreInterleaved3(shown.r, shown.g, shown.b, kFloats, span.values + 3 * (x - tile_.x0));
    }
    const int count = std::min(tile_.x1, job_.output.extent.width) - tile_.x0;
    if (count <= 0 || y >= job_.output.extent.height) return;
    prefetch_span(job_.output, tile_.x0, y + 2, count);
    write_span(span, job_.output, tile_.x0, y, count);
    if (job_.output.channels == 4) make_opaque(y, count);
  }

 private:
  [[nodiscard]] const std::byte* heads(int x, int y, int head) const {
    return job_.tensor + ((int64_t{y} * job_.tensor_width + x) * kHeads + head) * kHeadChannels;
  }

  void make_opaque(int y, int count) const {
    const Pixels alpha = job_.output.channel(3);
    const auto fill = [&](auto one) {
      for (int i = 0; i < count; ++i) std::memcpy(alpha.at(tile_.x0 + i, y), &one, sizeof(one));
    };
    alpha.type == ElementType::kFloat16 ? fill(float_to_half(1)) : fill(1.0F);
  }

  template <int kWords>
  [[nodiscard]] HWY_INLINE Colors history(int x, int y, Vector moved_x, Vector moved_y) const {
    const Spline across(hn::Iota(kIntegers, x), moved_x, old_history_.width, 1);
    const Spline down(whole(y), moved_y, old_history_.height, old_history_.width);
    const auto texel = [&](int i, int k) HWY_ATTR {
      return fetch_history<kWords>(job_.state, down.index[k] + across.index[i]);
    };
    const auto row = [&](int k) HWY_ATTR { return mix(texel(1, k), texel(2, k), across.fraction); };
    const auto column = [&](int i) HWY_ATTR { return mix(texel(i, 1), texel(i, 2), down.fraction); };
    const Colors samples[] = {mix(row(1), row(2), down.fraction), row(0), row(3), column(0), column(3)};
    const Vector weights[] = {across.middle * down.middle, across.middle * down.first,
                              across.middle * down.last, across.first * down.middle,
                              across.last * down.middle};
    Colors sum = grey(splat(0));
    for (int i = 0; i < 5; ++i) sum = add_scaled(sum, samples[i], weights[i]);
    sum = scaled(sum, splat(1) / (weights[0] + weights[1] + weights[2] + weights[3] + weights[4]));
    const auto rings = smallest(sum) < splat(0);
    if (HWY_LIKELY(hn::AllFalse(kFloats, rings))) return sum;
    for (Vector Colors::* channel : {&Colors::r, &Colors::g, &Colors::b}) {
      Vector lowest = samples[0].*channel;
      Vector highest = lowest;
      for (const Colors& sample : samples) {
        lowest = hn::Min(lowest, sample.*channel);
        highest = hn::Max(highest, sample.*channel);
      }
      sum.*channel = hn::IfThenElse(rings, hn::Min(hn::Max(sum.*channel, lowest), highest), sum.*channel);
    }
    return sum;
  }

  // Calls use(channel) with a function that interpolates a channel of one head.
  template <class Use>
  HWY_INLINE void with_head(int head, int i, int k, const Use& use) const {
    const Columns left(&columns_.low[i]);
    const Columns right(&columns_.high[i]);
    const int plane = kNotesPlane + head;
    const IntegerVector words[] = {
        left.words(patch_, plane, rows_.low[k]), right.words(patch_, plane, rows_.low[k]),
        left.words(patch_, plane, rows_.high[k]), right.words(patch_, plane, rows_.high[k])};
    const Vector across = hn::LoadU(kFloats, &columns_.fraction[i]);
    use([&](int c) HWY_ATTR {
      return dequantized(mix(mix(signed_byte_of(words[0], c), signed_byte_of(words[1], c), across),
                             mix(signed_byte_of(words[2], c), signed_byte_of(words[3], c), across),
                             splat(rows_.fraction[k])));
    });
  }

  [[nodiscard]] HWY_INLINE Colors sample(int i, int k) const {
    const Columns columns(&columns_.sample[i]);
    const int y = rows_.sample[k];
    return {columns.floats(patch_, kColorPlane, y), columns.floats(patch_, kColorPlane + 1, y),
            columns.floats(patch_, kColorPlane + 2, y)};
  }

  [[nodiscard]] HWY_INLINE Colors filtered(int i, int k) const {
    Colors sum = grey(splat(0));
    Vector total = splat(frame_.doubles() ? 0 : kLeastFilterWeight);
    for (int across = 0; across < kWindow; ++across) {
      const Vector lands = hn::LoadU(kFloats, &columns_.lands[i + across]);
      with_head(kHeads - 1 - across, i, k, [&](const auto& channel) HWY_ATTR {
        for (int down = 0; down < kWindow; ++down) {
          if (rows_.lands[k + down] == 0) continue;
          const Vector weight = lands * hn::Min(hn::Max(channel(down), splat(kLeastFilterWeight)), splat(1));
          sum = add_scaled(sum, sample(i + across, k + down), weight);
          total = total + weight;
        }
      });
    }
    return scaled(sum, splat(1) / total);
  }

  template <int kWords>
  [[nodiscard]] HWY_INLINE Colors resolve(int x, int y) const {
    const int i = x - tile_.x0;
    const int k = y - tile_.y0;
    const IntegerVector notes = Columns(&columns_.nearest[i]).words(patch_, kNotesPlane, rows_.nearest[k]);
    const IntegerVector offset = byte_of(notes, 2);
    const IntegerVector source = hn::LoadU(kIntegers, &columns_.nearest[i]) + (offset & whole(3)) -
                                 whole(patch_.x0 + 1) +
                                 (hn::ShiftRight<2>(offset) - whole(1)) * whole(NssPatch::kPitch);
    const Vector given_x =
        hn::GatherIndex(kFloats, patch_.at(kMotionPlane, patch_.x0, rows_.nearest[k]), source);
    const Vector given_y =
        hn::GatherIndex(kFloats, patch_.at(kMotionPlane + 1, patch_.x0, rows_.nearest[k]), source);
    Vector moved_x = given_x * splat(ratio_[0]);
    Vector moved_y = given_y * splat(ratio_[1]);
    const auto moves = hn::MulAdd(moved_x, moved_x, moved_y * moved_y) > splat(kStillMotion);
    moved_x = hn::IfThenElseZero(moves, moved_x);
    moved_y = hn::IfThenElseZero(moves, moved_y);

    Vector theta;
    Vector alpha;
    with_head(kBlendHead, i, k, [&](const auto& channel) HWY_ATTR {
      theta = channel(0);
      alpha = hn::MulAdd(channel(1), splat(kAlphaRange), splat(kLeastAlpha));
    });
    const auto is_within = [](Vector position, int extent)
                               HWY_ATTR { return hn::And(position >= splat(0), position < splat(extent)); };
    const auto is_known =
        hn::And(is_within(hn::Iota(kFloats, x + 0.5) - moved_x, frame_.is_reset ? 0 : old_history_.width),
                is_within(splat(y + 0.5) - moved_y, old_history_.height));
    theta = hn::IfThenElseZero(is_known, theta);
    alpha = alpha * hn::LoadU(kFloats, &columns_.lands[i + 1]) * splat(rows_.lands[k + 1]);

    const Colors kept = frame_.is_reset
                            ? grey(splat(0))
                            : limited(scaled(history<kWords>(x, y, moved_x, moved_y), splat(job_.exposure)));
    const Colors fresh = filtered(i, k);
    const Colors result =
        limited(scaled(mix_tone_mapped(mix(fresh, kept, theta), sample(i + 1, k + 1), alpha),
                       splat(1 / job_.exposure)),
                kLargestResult);
    store_history<kWords>(result, job_.next_state + (int64_t{y} * history_width_ + x) * kWords, tile_.x1 - x);

    const auto shown_motion = [](Vector given) HWY_ATTR {
      return saturate(hn::MulAdd(given, splat(0.5 / kShownMotion), splat(0.5)));
    };
    switch (frame_.view) {
      case nss::View::kResult: break;
      case nss::View::kMotion: return {shown_motion(given_x), shown_motion(given_y), splat(0.5)};
      case nss::View::kDisocclusion: return grey(to_floats(byte_of(notes, 3)) * splat(1 / 255.0));
      case nss::View::kBlend: return grey(theta);
      case nss::View::kMismatch: {
        const Colors gap =
            scaled(add_scaled(tone_mapped(kept), tone_mapped(fresh), splat(-1)), splat(1 / kShownMismatch));
        return {saturate(hn::Abs(gap.r)), saturate(hn::Abs(gap.g)), saturate(hn::Abs(gap.b))};
      }
    }
    return result;
  }

  const NssJob& job_;
  const Frame& frame_;
  Rect tile_;
  AxisTable columns_;
  AxisTable rows_;
  NssPatch patch_;
  StateLayout layout_;
  Extent old_history_;
  int history_width_;
  std::array<float, 2> ratio_{};
};

void resolve_nss(const NssJob& job, const Rect& tile, std::byte* scratch) {
  static_assert(kNssTile.width <= kSpanPixels && kNssTile.height <= kNssTile.width);
  const Resolver resolver(job, tile, scratch);
  resolver.stage();
  for (int y = tile.y0; y < tile.y1; ++y)
    job.history == ElementType::kFloat16 ? resolver.resolve_row<2>(y) : resolver.resolve_row<3>(y);
}

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::ResolveKernels mf::cpu::ResolveKernels::MF_SIMD_TABLE{HWY_NAMESPACE::resolve_nss};

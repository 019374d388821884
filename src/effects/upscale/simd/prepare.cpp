// op::NssPrepare, with a render pixel in each lane.
#include "effects/upscale/simd/pixels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

using namespace nss;

// The four pixels around a position, clamped to a plane.
struct Taps {
  HWY_INLINE Taps(Vector x, Vector y, Extent plane) {
    const Vector column = hn::Floor(x - splat(0.5));
    const Vector row = hn::Floor(y - splat(0.5));
    across = x - splat(0.5) - column;
    down = y - splat(0.5) - row;
    left = truncated(column);
    top = truncated(row);
    for (int tap = 0; tap < 4; ++tap)
      index[tap] = inside(top + whole(tap / 2), plane.height) * whole(plane.width) +
                   inside(left + whole(tap % 2), plane.width);
  }

  template <class Value>
  [[nodiscard]] HWY_INLINE Value blend(const Value& a, const Value& b, const Value& c, const Value& d) const {
    return mix(mix(a, b, across), mix(c, d, across), down);
  }

  Vector across, down;
  IntegerVector left, top;
  IntegerVector index[4];
};

HWY_INLINE IntegerVector to_byte(Vector value, double steps) {
  return hn::NearestInt(saturate(value) * splat(steps));
}

HWY_INLINE IntegerVector quantized(Vector a, Vector b, Vector c, Vector d) {
  constexpr double kSteps = 1 / kInputStep;
  const IntegerVector bytes = to_byte(a, kSteps) | hn::ShiftLeft<8>(to_byte(b, kSteps)) |
                              hn::ShiftLeft<16>(to_byte(c, kSteps)) | hn::ShiftLeft<24>(to_byte(d, kSteps));
  return bytes ^ whole(static_cast<int32_t>(0x80808080));
}

class Preparer {
 public:
  Preparer(const NssJob& job, const NssPatch& patch)
      : job_(job),
        frame_(job.frame),
        patch_(patch),
        old_layout_(frame_.previous, job.history),
        layout_(frame_.axes, job.history),
        old_size_{frame_.previous[0].padded(), frame_.previous[1].padded()},
        old_history_{frame_.previous[0].history(), frame_.previous[1].history()},
        tolerance_(static_cast<float>(frame_.depth_tolerance())),
        power_(static_cast<float>(frame_.depth_power())) {
    for (const int axis : {0, 1}) {
      const auto render = static_cast<float>(frame_.axes[axis].render);
      to_old_[axis] = static_cast<float>(frame_.previous[axis].render) / render;
      to_output_[axis] = static_cast<float>(frame_.axes[axis].output) / render;
    }
  }

  void stage(const Rect& tile, const Rect& padded) const {
    const Rect area = intersection({tile.x0 - 1, tile.y0 - 1, tile.x1 + 1, tile.y1 + 1}, padded);
    stage_color_and_motion(job_, patch_, area);
    for_each_vector(job_.depth, frame_.axes, area, [&](const Colors& depth, int x, int y) HWY_ATTR {
      hn::StoreU(nearness(depth.r), kFloats, patch_.at(kOwnPlane, x, y));
    });
    // What lies outside is never the nearest.
    for (int y = tile.y0 - 1; y <= tile.y1; ++y) {
      if (y < area.y0 || y >= area.y1)
        std::fill_n(patch_.at(kOwnPlane, tile.x0 - 1, y), tile.width() + 2, -kInfinity);
      if (area.x0 == tile.x0) *patch_.at(kOwnPlane, tile.x0 - 1, y) = -kInfinity;
      if (area.x1 == tile.x1) *patch_.at(kOwnPlane, tile.x1, y) = -kInfinity;
    }
  }

  HWY_INLINE void prepare(int x, int y, int count) const {
    const auto is_wanted = hn::FirstN(kFloats, count);
    const auto staged = [&](int plane, int across = 0, int down = 0) HWY_ATTR {
      return hn::IfThenElseZero(is_wanted, hn::LoadU(kFloats, patch_.at(plane, x + across, y + down)));
    };
    Vector nearest = staged(kOwnPlane);
    Vector moved_x = staged(kMotionPlane);
    Vector moved_y = staged(kMotionPlane + 1);
    Vector offset = splat(5);
    for (const auto& [across, down] : kNeighbours) {
      const Vector other = staged(kOwnPlane, across, down);
      const auto is_nearer = other > nearest;
      nearest = hn::Max(nearest, other);
      moved_x = hn::IfThenElse(is_nearer, staged(kMotionPlane, across, down), moved_x);
      moved_y = hn::IfThenElse(is_nearer, staged(kMotionPlane + 1, across, down), moved_y);
      offset = hn::IfThenElse(is_nearer, splat(4 * (down + 1) + across + 1), offset);
    }
    const Vector length = hn::MulAdd(moved_x, moved_x, moved_y * moved_y);
    const auto moves = length > splat(kStillMotion);
    const Vector origin_x = hn::Iota(kFloats, x + 0.5) - hn::IfThenElseZero(moves, moved_x);
    const Vector origin_y = splat(y + 0.5) - hn::IfThenElseZero(moves, moved_y);
    const Vector old_x = origin_x * splat(to_old_[0]);
    const Vector old_y = origin_y * splat(to_old_[1]);
    const Vector hidden = disocclusion(old_x, old_y, closeness(nearest)) *
                          hn::IfThenElse(length > splat(kSlowMotion), splat(1), splat(kSlowDisocclusion));

    Colors kept = grey(splat(0));
    Vector notes[2] = {splat(0), splat(0)};
    Vector feedback[4] = {splat(0), splat(0), splat(0), splat(0)};
    if (!frame_.is_reset) {
      kept = history(origin_x * splat(to_output_[0]), origin_y * splat(to_output_[1]));
      sample_bytes(Taps(old_x, old_y, old_size_), notes, feedback);
    }
    const Colors fresh = tone_mapped({staged(kColorPlane), staged(kColorPlane + 1), staged(kColorPlane + 2)});
    const Vector luma = fresh.r * splat(kLuma[0]) + fresh.g * splat(kLuma[1]) + fresh.b * splat(kLuma[2]);
    const Vector change = hn::Abs(luma - notes[1]);
    const Vector share = saturate(change * splat(1 / kMostLumaChange));
    const Vector wanted = hn::IfThenElseZero(change >= splat(kLeastLumaChange), share * hn::Sqrt(share));
    const Vector rate =
        splat(kFastestLumaRate) - splat(kLumaRateRange) * saturate(notes[0] * splat(1 / kMostLumaChange));
    const Vector derivative = hn::IfThenElseZero(hidden <= splat(kVisible), mix(notes[0], wanted, rate));

    int32_t* next = job_.next_state + int64_t{y} * frame_.axes[0].padded() + x;
    store_some(hn::BitCast(kIntegers, closeness(staged(kOwnPlane))), kIntegers, next + layout_.closeness,
               count);
    store_some(to_byte(derivative, 255) | hn::ShiftLeft<8>(to_byte(luma, 255)) |
                   hn::ShiftLeft<16>(truncated(offset)) | hn::ShiftLeft<24>(to_byte(hidden, 255)),
               kIntegers, next + layout_.notes, count);
    store_interleaved<3>(
        quantized(kept.r, kept.g, kept.b, fresh.r), quantized(fresh.g, fresh.b, hidden, feedback[0]),
        quantized(feedback[1], feedback[2], feedback[3], derivative),
        reinterpret_cast<int32_t*>(job_.tensor) + (int64_t{y} * job_.tensor_width + x) * 3, count);
  }

 private:
  // Minus the depth unless it is reversed, which keeps every difference that one minus it would round away.
  [[nodiscard]] HWY_INLINE Vector nearness(Vector depth) const {
    const Vector far = splat(frame_.is_reversed ? 0 : -1);
    const Vector signed_depth = frame_.is_reversed ? depth : hn::Neg(depth);
    return hn::IfThenElse(signed_depth > far, hn::Min(signed_depth, far + splat(1)), far);
  }
  // Disocclusion subtracts close values of this, so it must have the same bits on every device. The Max
  // keeps the compiler from fusing the multiply and the add, which not all targets can do.
  [[nodiscard]] HWY_INLINE Vector closeness(Vector nearness) const {
    const Vector product = (nearness + splat(frame_.is_reversed ? 0 : 1)) * splat(frame_.closeness_range);
    return hn::Max(product, splat(0)) + splat(frame_.closeness_at_far);
  }

  [[nodiscard]] HWY_INLINE Colors history(Vector x, Vector y) const {
    const Taps taps(x, y, old_history_);
    Colors texels[4];
    for (int tap = 0; tap < 4; ++tap) {
      texels[tap] = layout_.history_words == 2 ? fetch_history<2>(job_.state, taps.index[tap])
                                               : fetch_history<3>(job_.state, taps.index[tap]);
    }
    return tone_mapped(
        limited(scaled(taps.blend(texels[0], texels[1], texels[2], texels[3]), splat(job_.exposure))));
  }

  HWY_INLINE void sample_bytes(const Taps& taps, Vector* notes, Vector* feedback) const {
    IntegerVector words[4];
    for (int tap = 0; tap < 4; ++tap) words[tap] = fetch(job_.state + old_layout_.notes, taps.index[tap]);
    for (int c = 0; c < 2; ++c) {
      notes[c] =
          splat(1 / 255.0) * taps.blend(to_floats(byte_of(words[0], c)), to_floats(byte_of(words[1], c)),
                                        to_floats(byte_of(words[2], c)), to_floats(byte_of(words[3], c)));
    }
    for (int tap = 0; tap < 4; ++tap) words[tap] = fetch(job_.state + old_layout_.feedback, taps.index[tap]);
    for (int c = 0; c < 4; ++c) {
      feedback[c] = dequantized(taps.blend(signed_byte_of(words[0], c), signed_byte_of(words[1], c),
                                           signed_byte_of(words[2], c), signed_byte_of(words[3], c)));
    }
  }

  // After a reset, this frame's stands in.
  [[nodiscard]] HWY_INLINE Vector old_closeness(IntegerVector x, IntegerVector y) const {
    if (!frame_.is_reset)
      return hn::BitCast(kFloats, fetch(job_.state + old_layout_.closeness, y * whole(old_size_.width) + x));
    HWY_ALIGN float depths[kLanes];
    Span pixel;
    for (int lane = 0; lane < kLanes; ++lane) {
      read_span(job_.depth, frame_.axes[0].source(hn::ExtractLane(x, lane)),
                frame_.axes[1].source(hn::ExtractLane(y, lane)), 1, pixel);
      depths[lane] = pixel.values[0];
    }
    return closeness(nearness(load(depths)));
  }

  [[nodiscard]] HWY_INLINE hn::Mask<Integers> was_inside(IntegerVector x, IntegerVector y) const {
    return hn::And(inside(x, old_size_.width) == x, inside(y, old_size_.height) == y);
  }

  // Only lanes at an edge in depth are under 1.
  [[nodiscard]] HWY_INLINE Vector raised(Vector base) const {
    if (HWY_LIKELY(hn::AllTrue(kFloats, base == splat(1)))) return base;
    HWY_ALIGN float lanes[kLanes];
    store(base, lanes);
    for (float& lane : lanes) lane = lane == 1 ? 1 : std::pow(lane, power_);
    return load(lanes);
  }

  [[nodiscard]] HWY_INLINE Vector disocclusion(Vector x, Vector y, Vector own) const {
    x = x - splat(frame_.previous[0].jitter);
    y = y - splat(frame_.previous[1].jitter);
    IntegerVector offset = whole(0);
    if (!frame_.is_reset) {
      const IntegerVector index = inside(truncated(y), old_size_.height) * whole(old_size_.width) +
                                  inside(truncated(x), old_size_.width);
      offset = hn::IfThenElseZero(was_inside(truncated(x), truncated(y)),
                                  byte_of(fetch(job_.state + old_layout_.notes, index), 2));
    }
    const Taps taps(x, y, old_size_);
    Vector seen = splat(0);
    Vector total = splat(0);
    for (int tap = 0; tap < 4; ++tap) {
      const int i = tap % 2;
      const int k = tap / 2;
      const Vector weight =
          (i == 1 ? taps.across : splat(1) - taps.across) * (k == 1 ? taps.down : splat(1) - taps.down);
      const auto is_inside = hn::RebindMask(kFloats, was_inside(taps.left + whole(k), taps.top + whole(i)));
      const Vector old =
          old_closeness(inside(taps.left + whole(i - 1) + (offset & whole(3)), old_size_.width),
                        inside(taps.top + whole(k - 1) + hn::ShiftRight<2>(offset), old_size_.height));
      const auto counts = hn::And(is_inside, hn::And(weight > splat(kLeastDepthWeight), old > own));
      const Vector share =
          raised(hn::IfThenElse(counts, hn::Min(splat(tolerance_) * old / (old - own), splat(1)), splat(1)));
      seen = seen + hn::IfThenElseZero(counts, weight * share);
      total = total + hn::IfThenElseZero(hn::Or(counts, hn::Not(is_inside)), weight);
    }
    return hn::IfThenElseZero(total > splat(0), saturate(splat(1) - seen / total));
  }

  const NssJob& job_;
  const Frame& frame_;
  NssPatch patch_;
  StateLayout old_layout_;
  StateLayout layout_;
  Extent old_size_;
  Extent old_history_;
  float tolerance_;
  float power_;
  std::array<float, 2> to_old_{};
  std::array<float, 2> to_output_{};
};

void prepare_nss(const NssJob& job, const Rect& tile, std::byte* scratch) {
  const Rect padded{0, 0, job.frame.axes[0].padded(), job.frame.axes[1].padded()};
  const Rect live = intersection(tile, padded);
  for (int y = tile.y0; y < tile.y1 && live != tile; ++y) {
    std::fill_n(job.tensor + (int64_t{y} * job.tensor_width + tile.x0) * kInputChannels,
                tile.width() * kInputChannels, std::byte{0x80});
  }
  if (live.empty()) return;
  const Preparer preparer(job, {scratch, tile.x0 - NssPatch::kHalo, tile.y0 - NssPatch::kHalo});
  preparer.stage(live, padded);
  for (int y = live.y0; y < live.y1; ++y)
    for (int x = live.x0; x < live.x1; x += kLanes) preparer.prepare(x, y, std::min(kLanes, live.x1 - x));
}

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::PrepareKernels mf::cpu::PrepareKernels::MF_SIMD_TABLE{HWY_NAMESPACE::prepare_nss};

// Following pixels into a neighbouring frame, and weighing what is there. See effects/denoise/temporal.h.
// Each lane is one pixel of a row.
#pragma once

#include <cstddef>
#include <utility>

#include "effects/common/simd/lanes.h"
#include "effects/denoise/simd/texels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

constexpr int kCellFields = offsetof(temporal::CellSums, unused) / sizeof(float);

HWY_INLINE Vector squared(Vector v) { return v * v; }

HWY_INLINE Colors norm(const Colors& a, const Colors& b, Vector floor) {
  const Colors sum = a.abs() + b.abs();
  return sum + grey(hn::MulAdd(sum.mean(), splat(temporal::kGreyShare), floor));
}

// For finite values.
HWY_INLINE IntegerVector pack_pair(Vector low, Vector high) {
  const auto narrow = [](Vector v) HWY_ATTR {
    if constexpr (kConvertsHalves)
      return hn::PromoteTo(kIntegers, hn::BitCast(HalfBits(), hn::DemoteTo(Halves(), v)));
    HWY_ALIGN float floats[kLanes];
    HWY_ALIGN int32_t halves[kLanes];
    store(v, floats);
    std::ranges::transform(floats, halves, float_to_half);
    return hn::Load(kIntegers, halves);
  };
  return hn::Or(narrow(low), hn::ShiftLeft<16>(narrow(high)));
}

struct Texels {
  IntegerVector first;
  IntegerVector second;

  [[nodiscard]] HWY_INLINE Colors color(Vector weight) const {
    const Vector factor = hn::BitCast(kFloats, hn::And(second, whole(temporal::kFactorMask)));
    return Colors{low_half(first), high_half(first), low_half(second)} * grey(factor * weight);
  }
  [[nodiscard]] HWY_INLINE Colors color() const { return color(splat(1)); }
  [[nodiscard]] HWY_INLINE Vector tag() const {
    return to_floats(hn::And(hn::ShiftRight<16>(second), whole(temporal::kLargestTag)));
  }

  // These three are for surfaces.
  [[nodiscard]] HWY_INLINE Vector edge() const {
    return to_floats(hn::And(hn::ShiftRight<11>(second), whole(temporal::kLargestEdge))) *
           splat(1 / temporal::kEdgeSteps);
  }
  [[nodiscard]] HWY_INLINE Vector noise() const {
    return to_floats(hn::ShiftRight<21>(hn::ShiftLeft<21>(second))) * splat(1 / temporal::kNoiseSteps);
  }
  [[nodiscard]] HWY_INLINE Vector depth_key() const {
    return to_floats(hn::And(hn::ShiftRight<17>(second), whole(0x7FFF)));
  }

  HWY_INLINE void store(void* to, int count) const {
    HWY_ALIGN int32_t words[2 * kLanes];
    hn::StoreInterleaved2(first, second, kIntegers, words);
    std::memcpy(to, words, sizeof(Texel) * count);
  }
};

HWY_INLINE Texels make_texels(const Colors& color, Vector tag) {
  const Colors sizes = color.abs();
  const IntegerVector largest = hn::BitCast(kIntegers, hn::Max(sizes.r, hn::Max(sizes.g, sizes.b)));
  const IntegerVector exponent = hn::Max(hn::ShiftRight<23>(largest) - whole(temporal::kTexelExponent),
                                         whole(temporal::kLeastFactorExponent));
  const Colors halves = color * grey(hn::BitCast(kFloats, hn::ShiftLeft<23>(whole(254) - exponent)));
  const IntegerVector tags =
      hn::ConvertTo(kIntegers, hn::Min(tag + splat(0.5), splat(temporal::kLargestTag)));
  return {pack_pair(halves.r, halves.g),
          hn::Or3(pack_pair(halves.b, splat(0)), hn::ShiftLeft<23>(exponent), hn::ShiftLeft<16>(tags))};
}

HWY_INLINE Texels gather(const Planes& frame, int plane, IntegerVector index) {
  const hn::Repartition<int64_t, Integers> pairs;
  const auto* texels = reinterpret_cast<const int64_t*>(frame.row(plane, 0));
  const int first = hn::GetLane(index);
  // Where the motion is smooth, the lanes lie side by side.
  const bool is_run = hn::AllTrue(kIntegers, hn::Eq(index, hn::Iota(kIntegers, 0) + whole(first)));
  const IntegerVector low =
      hn::BitCast(kIntegers, is_run ? hn::LoadU(pairs, texels + first)
                                    : hn::GatherIndex(pairs, texels, hn::PromoteLowerTo(pairs, index)));
  const IntegerVector high =
      hn::BitCast(kIntegers, is_run ? hn::LoadU(pairs, texels + first + kLanes / 2)
                                    : hn::GatherIndex(pairs, texels, hn::PromoteUpperTo(pairs, index)));
  return {hn::ConcatEven(kIntegers, high, low), hn::ConcatOdd(kIntegers, high, low)};
}

struct Path {
  hn::Mask<Floats> is_whole;
  Vector x;  // Pixels have their centres at whole numbers. It is inside the image even if not whole.
  Vector y;
  IntegerVector index;  // Of the nearest pixel.
  Texels surface;

  // Lanes beyond the row's end are not whole.
  HWY_INLINE Path(const Planes& frame, int column, int row) : is_whole(hn::FirstN(kFloats, kLanes)) {
    land(frame, to_floats(hn::Iota(kIntegers, column)), splat(row));
  }

  HWY_INLINE void land(const Planes& frame, Vector wanted_x, Vector wanted_y) {
    const auto move = [&](Vector wanted, int side, Vector& position) HWY_ATTR {
      is_whole = hn::And(is_whole, hn::And(hn::Gt(wanted, splat(-0.5)), hn::Lt(wanted, splat(side - 0.5))));
      position = clip(wanted, splat(-0.5), splat(side - 0.5));
      return inside(hn::ConvertTo(kIntegers, position + splat(0.5)), side);
    };
    index = move(wanted_x, frame.size().width, x) +
            move(wanted_y, frame.size().height, y) * whole(frame.size().width);
    surface = gather(frame, temporal::kSurface, index);
  }

  HWY_INLINE void end_unless_within(Vector a, Vector b, double tolerance) {
    is_whole = hn::And(is_whole, hn::Le(hn::AbsDiff(a, b), splat(tolerance)));
  }

  HWY_INLINE void step_back(const Planes& here, const Planes& to) {
    const Texels from = surface;
    Vector wanted_x = x - low_half(from.first);
    Vector wanted_y = y - high_half(from.first);
    if (to.size() != here.size()) {
      wanted_x = (wanted_x + splat(0.5)) * splat(to.size().width) / splat(here.size().width) - splat(0.5);
      wanted_y = (wanted_y + splat(0.5)) * splat(to.size().height) / splat(here.size().height) - splat(0.5);
    }
    land(to, wanted_x, wanted_y);
    end_unless_within(surface.depth_key(), from.depth_key(), temporal::kDepthTolerance);
  }

  HWY_INLINE void step_forwards(const Planes& here, const Planes& to) {
    const Path from = *this;
    IntegerVector motion = gather(here, temporal::kExtras, index).second;
    IntegerVector earlier = motion;
    for (int attempt = 0; attempt < 3; ++attempt) {
      if (attempt > 0) earlier = std::exchange(motion, surface.first);
      is_whole = from.is_whole;
      land(to, from.x + low_half(motion), from.y + high_half(motion));
    }
    end_unless_within(low_half(motion), low_half(earlier), temporal::kMotionTolerance);
    end_unless_within(high_half(motion), high_half(earlier), temporal::kMotionTolerance);
    end_unless_within(surface.depth_key(), from.surface.depth_key(), temporal::kDepthTolerance);
  }
};

// The two taps of a bilinear sample along one axis.
struct Taps {
  Vector weights[2];
  IntegerVector places[2];

  HWY_INLINE Taps(Vector position, int side, int stride) {
    const Vector corner = hn::Floor(position);
    weights[1] = position - corner;
    weights[0] = splat(1) - weights[1];
    for (int i = 0; i < 2; ++i)
      places[i] = inside(hn::ConvertTo(kIntegers, corner) + whole(i), side) * whole(stride);
  }

  // The multiple of the second difference that sampling adds.
  [[nodiscard]] HWY_INLINE Colors blur() const { return grey(splat(0.5) * weights[0] * weights[1]); }
};

struct Sample {
  Taps across;
  Taps down;
  Colors color = grey(splat(0));

  HWY_INLINE Sample(const Planes& frame, int plane, const Path& path)
      : across(path.x, frame.size().width, 1), down(path.y, frame.size().height, frame.size().width) {
    for (int j = 0; j < 2; ++j) {
      for (int i = 0; i < 2; ++i) {
        const Texels texels = gather(frame, plane, down.places[j] + across.places[i]);
        color = color + texels.color(across.weights[i] * down.weights[j]);
      }
    }
  }
};

// The verdicts for one row of a tile, interpolated between rows of cells. They start a cell before the tile.
class VerdictRow {
 public:
  void read(const Cells<temporal::Verdict>& cells, uint32_t links, const Rect& tile, int y) {
    first_ = tile.x0;
    const float place = std::max((static_cast<float>(y) + 0.5F) / temporal::kCell - 0.5F, 0.0F);
    const auto row = static_cast<int>(place);
    const float t = place - static_cast<float>(row);
    for (int link = 0; link < temporal::kLinks; ++link) {
      for (int i = 0; (links >> link & 1) != 0 && i < kCells; ++i) {
        const int column = std::clamp(first_ / temporal::kCell + i - 1, 0, cells.size().width - 1);
        const float* above = cells.at(link, column, row);
        const float* below = cells.at(link, column, std::min(row + 1, cells.size().height - 1));
        for (int field = 0; field < kFields; ++field)
          values_[link][field][i] = (1 - t) * above[field] + t * below[field];
      }
    }
  }

  // A field of Verdict, for the pixels from x on.
  [[nodiscard]] HWY_INLINE Vector at(int link, int field, int x) const {
    static_assert(temporal::kCell == 4);
    const IntegerVector steps = hn::Iota(kIntegers, 2);
    const auto lanes = hn::IndicesFromVec(kFloats, hn::ShiftRight<2>(steps));
    const Vector t = hn::MulAdd(to_floats(hn::And(steps, whole(3))), splat(0.25), splat(0.125));
    const float* cells = &values_[link][field][(x - first_) / temporal::kCell];
    return (splat(1) - t) * hn::TableLookupLanes(hn::LoadU(kFloats, cells), lanes) +
           t * hn::TableLookupLanes(hn::LoadU(kFloats, cells + 1), lanes);
  }

 private:
  static constexpr int kCells = kTemporalTile.width / temporal::kCell + 2;
  static constexpr int kFields = offsetof(temporal::Verdict, unused) / sizeof(float);

  int first_ = 0;
  float values_[temporal::kLinks][kFields][kCells + kLanes]{};
};

// What a neighbour has for some pixels.
struct Offer {
  Colors contrast;
  Colors shift;
  Colors relit;
  Colors in_range;  // The same, for blending.
  Vector doubt;
  Vector variance;
  Vector independence;
};

HWY_INLINE Vector weight_for(temporal::Falloff falloff, Vector doubt) {
  return splat(1) / hn::MulAdd(doubt, splat(falloff.slope), splat(falloff.base));
}

// A frame's own pixels.
struct Center {
  int first;
  Path path;
  Vector floor;
  Colors color;
  Colors low;  // These two are of the 3x3 pixels around.
  Colors high;
  Colors curve_across;  // These two are second differences.
  Colors curve_down;

  HWY_INLINE Center(const Planes& frame, int plane, int x, int y)
      : first(x),
        path(frame, x, y),
        floor(splat(std::bit_cast<float>(frame.header()[0]))),
        color(gather(frame, plane, path.index).color()),
        low(color),
        high(color),
        curve_across(color * grey(splat(-2))),
        curve_down(curve_across) {
    const auto [width, height] = frame.size();
    for (int i = 0; i < 9; ++i) {
      const IntegerVector index = inside(hn::Iota(kIntegers, x + i % 3 - 1), width) +
                                  whole(std::clamp(y + i / 3 - 1, 0, height - 1) * width);
      const Colors beside = gather(frame, plane, index).color();
      low = lesser(low, beside);
      high = greater(high, beside);
      if (i == 3 || i == 5) curve_across = curve_across + beside;
      if (i == 1 || i == 7) curve_down = curve_down + beside;
    }
  }

  [[nodiscard]] HWY_INLINE Offer weigh(const Planes& frame, int plane, const Path& there,
                                       const VerdictRow& verdicts, int link) const {
    const Colors shift{verdicts.at(link, 0, first), verdicts.at(link, 1, first), verdicts.at(link, 2, first)};
    const Vector trust = verdicts.at(link, 3, first);
    const Vector variance = verdicts.at(link, 4, first);
    const Sample sample(frame, plane, there);
    const Colors other = sample.color - sample.across.blur() * curve_across - sample.down.blur() * curve_down;
    const Colors scale = norm(color, other, floor);
    const Colors relit = other + shift * (color.abs() + other.abs());
    const Colors rest = (color - relit) / scale;
    const Vector surprise = (rest * rest).mean() / variance;
    const Vector edge = hn::Max(path.surface.edge(), there.surface.edge());
    const Colors margin = grey(splat(temporal::kRangeMargin) * hn::Sqrt(variance)) * scale;
    const Vector doubt = splat(1) / trust - splat(1) + squared(splat(temporal::kPixelWeight) * surprise) +
                         splat(temporal::kEdgeWeight) * edge * surprise;
    return {(color - other) / scale,
            shift,
            relit,
            clamped(relit, greater(low - margin, lesser(low, grey(splat(0)))), high + margin),
            doubt,
            variance,
            verdicts.at(link, 5, first)};
  }
};

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

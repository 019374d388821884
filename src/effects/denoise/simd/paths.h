// Following a pixel into a neighbouring frame, and weighing what is there. See effects/denoise/temporal.h.
#pragma once

#include "effects/denoise/simd/texels.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

HWY_INLINE Quad pair_of(float x, float y) { return hn::Dup128VecFromValues(kQuads, x, y, 0, 0); }
HWY_INLINE Quad pair_of(Extent size) {
  return pair_of(static_cast<float>(size.width), static_cast<float>(size.height));
}
HWY_INLINE Quad unpack_pair(uint32_t halves) { return unpack_halves({halves, 0}); }

struct Surface {
  Texel texel;

  [[nodiscard]] HWY_INLINE Quad motion() const { return unpack_pair(texel[0]); }
  [[nodiscard]] float edge() const {
    return static_cast<float>(texel[1] >> 11 & temporal::kLargestEdge) / temporal::kEdgeSteps;
  }
  [[nodiscard]] float noise() const {
    return static_cast<float>(static_cast<int32_t>(texel[1] << 21) >> 21) / temporal::kNoiseSteps;
  }
  [[nodiscard]] bool lies_near(Surface other) const {
    return std::abs(static_cast<int>(texel[1] >> 17) - static_cast<int>(other.texel[1] >> 17)) <=
           temporal::kDepthTolerance;
  }
};

struct Path {
  bool is_whole = true;
  Quad position;  // Pixels have their centres at whole numbers. It is inside the image even if not whole.
  int x;          // These two are of the nearest pixel.
  int y;
  Surface surface;

  HWY_INLINE Path(const Planes& frame, int column, int row)
      : position(pair_of({column, row})),
        x(column),
        y(row),
        surface{frame.at(temporal::kSurface, column, row)} {}

  HWY_INLINE void land(const Planes& frame, Quad wanted) {
    const Quad end = pair_of(frame.size()) - all(0.5F);
    is_whole =
        is_whole && hn::CountTrue(kQuads, hn::And(hn::Gt(wanted, all(-0.5F)), hn::Lt(wanted, end))) == 2;
    position = clamped(wanted, all(-0.5F), end);
    const std::array nearest = lanes_of(position + all(0.5F));
    x = std::min(static_cast<int>(nearest[0]), frame.size().width - 1);
    y = std::min(static_cast<int>(nearest[1]), frame.size().height - 1);
    surface = {frame.at(temporal::kSurface, x, y)};
  }

  HWY_INLINE void step_back(const Planes& here, const Planes& to) {
    const Surface from = surface;
    Quad wanted = position - from.motion();
    if (to.size() != here.size())
      wanted = (wanted + all(0.5F)) * pair_of(to.size()) / hn::Max(pair_of(here.size()), all(1)) - all(0.5F);
    land(to, wanted);
    is_whole = is_whole && surface.lies_near(from);
  }

  HWY_INLINE void step_forwards(const Planes& here, const Planes& to) {
    const Path from = *this;
    land(to, from.position + unpack_pair(here.at(temporal::kExtras, x, y)[1]));
    const Quad first = surface.motion();
    land(to, from.position + first);
    const Quad second = surface.motion();
    is_whole = from.is_whole &&
               hn::AllTrue(kQuads, hn::Le(hn::AbsDiff(second, first), all(temporal::kMotionTolerance)));
    land(to, from.position + second);
    is_whole = is_whole && surface.lies_near(from.surface);
  }

  // Links of one direction come in order, so `here` is the frame that the path has got to.
  HWY_INLINE void follow(int link, const Planes& here, const Planes& to) {
    link % 2 == 0 ? step_back(here, to) : step_forwards(here, to);
  }
};

template <int kTaps>
HWY_INLINE std::array<float, kTaps> tap_weights(float t) {
  if constexpr (kTaps == 2) {
    return {1 - t, t};
  } else {
    constexpr float kSlope = temporal::kCubicSlope;
    const float u = 1 - t;
    return {kSlope * t * u * u, 1 + t * t * ((kSlope + 2) * t - (kSlope + 3)),
            1 + u * u * ((kSlope + 2) * u - (kSlope + 3)), kSlope * t * t * u};
  }
}

// Bilinear with two taps a side, and cubic with four.
template <int kTaps>
HWY_INLINE Quad sample(const Planes& frame, int plane, Quad position) {
  const Quad floored = hn::Floor(position);
  const std::array corner = lanes_of(floored);
  const std::array t = lanes_of(position - floored);
  const std::array across = tap_weights<kTaps>(t[0]);
  const std::array down = tap_weights<kTaps>(t[1]);
  const auto tap = [&](int axis, int i, int side) {
    return std::clamp(static_cast<int>(corner[axis]) + i + 1 - kTaps / 2, 0, side - 1);
  };
  std::array<int, kTaps> columns{};
  for (int i = 0; i < kTaps; ++i) columns[i] = tap(0, i, frame.size().width);
  Quad sum = all(0);
  HWY_UNROLL(4)
  for (int j = 0; j < kTaps; ++j) {
    const Texel* row = frame.row(plane, tap(1, j, frame.size().height));
    Quad line = weighted_color(row[columns[0]], across[0]);
    HWY_UNROLL(4)
    for (int i = 1; i < kTaps; ++i) line = line + weighted_color(row[columns[i]], across[i]);
    sum = hn::MulAdd(line, all(down[j]), sum);
  }
  return first_three(sum);
}

// CellSums or a Verdict, as two vectors.
struct Cell {
  Quad first;
  Quad second;

  HWY_INLINE Cell() : first(all(0)), second(all(0)) {}
  HWY_INLINE void add(const float* other, float weight) {
    first = hn::MulAdd(hn::LoadU(kQuads, other), all(weight), first);
    second = hn::MulAdd(hn::LoadU(kQuads, other + 4), all(weight), second);
  }
  template <class Fields>
  [[nodiscard]] HWY_INLINE Fields as() const {
    return std::bit_cast<Fields>(std::array{lanes_of(first), lanes_of(second)});
  }
};

class Cells {
 public:
  Cells(std::byte* cells, Extent image)
      : floats_(reinterpret_cast<float*>(cells)), size_(temporal::cells_of(image)) {}

  [[nodiscard]] Extent size() const { return size_; }
  [[nodiscard]] float* at(int link, int x, int y) const {
    return floats_ + 8 * ((int64_t{link} * size_.height + y) * size_.width + x);
  }

 private:
  float* floats_;
  Extent size_;
};

// What a neighbour has for a pixel.
struct Offer {
  Quad contrast;
  Quad shift;
  Quad relit;
  Quad in_range;  // The same, for blending.
  float doubt;
  float variance;
  float independence;
};

// A frame's own pixel.
struct Center {
  Path path;
  float floor;
  Quad color;
  Quad low;  // These two are of the 3x3 pixels around.
  Quad high;

  HWY_INLINE Center(const Planes& frame, int plane, int x, int y)
      : path(frame, x, y),
        floor(std::bit_cast<float>(frame.header()[0])),
        color(color_of(frame.at(plane, x, y))),
        low(color),
        high(color) {
    for (const int row : {std::max(y - 1, 0), y, std::min(y + 1, frame.size().height - 1)}) {
      for (const int column : {std::max(x - 1, 0), x, std::min(x + 1, frame.size().width - 1)}) {
        const Quad beside = color_of(frame.at(plane, column, row));
        low = hn::Min(low, beside);
        high = hn::Max(high, beside);
      }
    }
  }

  [[nodiscard]] HWY_INLINE Cell verdict(const Cells& verdicts, int link) const {
    const Extent last{verdicts.size().width - 1, verdicts.size().height - 1};
    const std::array place = lanes_of(clamped(
        (path.position + all(0.5F)) * all(1.0F / temporal::kCell) - all(0.5F), all(0), pair_of(last)));
    const auto x = static_cast<int>(place[0]);
    const auto y = static_cast<int>(place[1]);
    const std::array across = tap_weights<2>(place[0] - static_cast<float>(x));
    const std::array down = tap_weights<2>(place[1] - static_cast<float>(y));
    Cell sum;
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      sum.add(verdicts.at(link, std::min(x + i % 2, last.width), std::min(y + i / 2, last.height)),
              across[i % 2] * down[i / 2]);
    }
    return sum;
  }

  [[nodiscard]] HWY_INLINE Offer weigh(const Planes& frame, int plane, const Path& there,
                                       const Cells& verdicts, int link) const {
    const Cell cell = verdict(verdicts, link);
    const auto fields = cell.as<temporal::Verdict>();
    const Quad other = sample<4>(frame, plane, there.position);
    const Quad scale = norm(color, other, floor);
    const Quad contrast = (color - other) / scale;
    const Quad shift = first_three(cell.first);
    const Quad rest = contrast - shift;
    const Quad relit = hn::NegMulAdd(rest, scale, color);
    const Quad margin = all(temporal::kRangeMargin * std::sqrt(fields.variance)) * scale;
    return {contrast,
            shift,
            relit,
            clamped(relit, hn::Max(low - margin, hn::Min(low, all(0))), high + margin),
            1 / fields.trust - 1 + squared(temporal::kPixelWeight * mean_of(rest * rest) / fields.variance) +
                squared(temporal::kEdgeWeight * std::max(path.surface.edge(), there.surface.edge())),
            fields.variance,
            fields.independence};
  }
};

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

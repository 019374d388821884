// GridSample: each tap's place and weight are computed for one channel, and all channels are gathered at
// once.
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

using enum Function;

struct Sampler {
  int taps = 1;  // Along one axis.
  std::string padding;
  bool aligns_corners = false;
};

// Both are [batch, taps, points].
struct Footprint {
  ValueId places = kAbsent;
  ValueId weights = kAbsent;
};

ValueId tap_weights(Emitter& g, ValueId distance, int taps) {
  if (taps == 2) return g.apply(kAffine, distance, -1, 1);
  constexpr float kA = -0.75F;  // The cubic's slope at distance 1, as in PyTorch.
  const ValueId square = g.mul(distance, distance);
  const ValueId near = g.plus(g.mul(g.apply(kAffine, distance, kA + 2, -(kA + 3)), square), 1);
  const ValueId leading = g.mul(g.apply(kAffine, distance, kA, -5 * kA), square);
  const ValueId far = g.add(leading, g.apply(kAffine, distance, 8 * kA, -4 * kA));
  return g.where(g.less(distance, g.scalar(1, kSingle)), near, far);
}

// A tap in the padding of zeros gets the place `outside`.
ValueId confine(Emitter& g, ValueId places, const Sampler& sampler, float extent, float outside) {
  if (sampler.padding == "border") return g.apply(kClip, places, 0, extent - 1);
  if (sampler.padding == "zeros") {
    const ValueId is_inside = g.equal(places, g.apply(kClip, places, 0, extent - 1));
    return g.where(is_inside, places, g.scalar(outside, kSingle));
  }
  const float period = sampler.aligns_corners ? std::max(2 * (extent - 1), 1.0F) : 2 * extent;
  const ValueId wrapped = g.combine(kModulo, places, g.scalar(period, kSingle));
  return g.combine(kMin, wrapped,
                   g.apply(kAffine, wrapped, -1, sampler.aligns_corners ? period : period - 1));
}

// `coordinates` is [batch, 1, points], with -1 and 1 at the axis's ends.
Footprint axis_footprint(Emitter& g, ValueId coordinates, const Sampler& sampler, float extent,
                         float outside) {
  const ValueId from_start = g.plus(coordinates, 1);
  const ValueId x = sampler.aligns_corners ? g.times(from_start, (extent - 1) / 2)
                                           : g.plus(g.times(from_start, extent / 2), -0.5);
  if (sampler.taps == 1) return {confine(g, g.apply(kRound, x), sampler, extent, outside)};
  const Floats steps = sampler.taps == 2 ? Floats{0, 1} : Floats{-1, 0, 1, 2};
  const ValueId offsets = g.constant(Tensor::from_floats({sampler.taps, 1}, steps));
  const ValueId places = g.add(g.apply(kFloor, x), offsets);
  return {confine(g, places, sampler, extent, outside),
          tap_weights(g, g.apply(kAbs, g.sub(places, x)), sampler.taps)};
}

// Every pair of a tap of `outer` and a tap of `inner`.
ValueId pair_taps(Emitter& g, Function function, ValueId outer, ValueId inner) {
  const Shape a = g.shape(outer);
  const Shape b = g.shape(inner);
  outer = g.reshape(outer, {a[0], a[1], 1, a[2]});
  inner = g.reshape(inner, {b[0], 1, b[1], b[2]});
  return g.reshape(g.combine(function, outer, inner), {a[0], a[1] * b[1], a[2]});
}

// Places count the pixels of one channel.
Footprint whole_footprint(Emitter& g, ValueId grid, const Sampler& sampler, const Shape& extents) {
  const Emitter::Precise precise(g);
  const int count = static_cast<int>(extents.size());
  const int64_t batch = g.extent(grid, 0);
  const int64_t points = extent_product(g.shape(grid), 1, count + 1);
  grid = g.reshape(g.cast(grid, kSingle), {batch, points, count});
  const int64_t pixels = element_count(extents);
  // Floats let the places be computed in one kernel, but are exact only so far.
  const ElementType place_type = pixels <= (1 << 24) ? kSingle : ElementType::kInt64;
  Footprint whole;
  for (int axis = 0; axis < count; ++axis) {
    const ValueId coordinates = g.reshape(g.slice(grid, 2, count - 1 - axis, 1), {batch, 1, points});
    Footprint part = axis_footprint(g, coordinates, sampler, static_cast<float>(extents[axis]),
                                    2 * static_cast<float>(extent_product(extents, 0, axis + 1)));
    part.places =
        g.times(g.cast(part.places, place_type), static_cast<double>(extent_product(extents, axis + 1)));
    whole.places = axis == 0 ? part.places : pair_taps(g, kAdd, whole.places, part.places);
    if (sampler.taps > 1)
      whole.weights = axis == 0 ? part.weights : pair_taps(g, kMul, whole.weights, part.weights);
  }
  if (place_type == kSingle) whole.places = g.cast(whole.places, ElementType::kInt32);
  return whole;
}

// Both are [batch, channels or 1, taps, points].
ValueId weighted_sum(Emitter& g, ValueId samples, ValueId weights) {
  // So few products are one kernel, which stores none of them.
  constexpr int64_t kMostUnrolledTaps = 4;
  const int64_t taps = g.extent(samples, 2);
  if (taps > kMostUnrolledTaps) return g.reduce(op::Reduce::Kind::kSum, g.mul(samples, weights), {2});
  ValueId sum = kAbsent;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const ValueId sample = g.slice(samples, 2, tap, 1);
    const ValueId term = g.mul(sample, g.slice(weights, 2, tap, 1));
    sum = tap == 0 ? term : g.add(sum, term);
  }
  return sum;
}

ValueId grid_sample(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 3, kMaxRank);
  const ValueId grid = node.input(1, g.rank(x));
  const Shape shape = g.shape(x);
  const Shape extents = part_of(shape, 2);
  require(g.extent(grid, 0) == shape[0] && g.shape(grid).back() == std::ssize(extents), "the grid ",
          to_string(g.shape(grid)), " does not fit ", to_string(shape));
  const std::string mode = node.word("mode", "linear");
  const Sampler sampler{mode == "nearest"          ? 1
                        : mode.ends_with("linear") ? 2
                                                   : 4,
                        node.word("padding_mode", "zeros"), node.flag("align_corners")};
  g.keep_coordinates(grid);
  const Footprint footprint = whole_footprint(g, grid, sampler, extents);

  const int64_t taps = g.extent(footprint.places, 1);
  const int64_t points = g.extent(footprint.places, 2);
  const ValueId pixels = g.reshape(x, {shape[0], shape[1], element_count(extents)});
  const ValueId places = g.reshape(footprint.places, {shape[0], 1, taps * points});
  ValueId y = g.emit(op::Gather{2, true}, {pixels, g.expand(places, {shape[0], shape[1], taps * points})});
  if (taps > 1) {
    y = g.cast(g.reshape(y, {shape[0], shape[1], taps, points}), kSingle);
    y = g.cast(weighted_sum(g, y, g.reshape(footprint.weights, {shape[0], 1, taps, points})), g.type(x));
  }
  return g.reshape(y, joined({part_of(shape, 0, 2), part_of(g.shape(grid), 1, extents.size() + 1)}));
}

ValueId affine_grid(Emitter& g, NodeReader& node) {
  const Ints size = g.ints(node.input(1));
  const auto count = std::ssize(size) - 2;
  const ValueId matrices = node.input(0, 3);
  require(count > 0 && g.shape(matrices) == Shape{size[0], count, count + 1}, "the matrices ",
          to_string(g.shape(matrices)), " do not fit ", to_string(size));
  const Emitter::Precise precise(g);
  const auto column = [&](int64_t index) {
    return g.reshape(g.slice(g.cast(matrices, kSingle), 2, index, 1),
                     joined({{size[0]}, Shape(count, 1), {count}}));
  };
  ValueId grid = column(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    const int64_t extent = size[2 + axis];
    require(extent > 0, "the size cannot be ", to_string(size));
    const float step =
        2 / static_cast<float>(node.flag("align_corners") ? std::max<int64_t>(extent - 1, 1) : extent);
    const ValueId places =
        g.apply(kAffine, g.iota(extent, kSingle), step, -step * static_cast<float>(extent - 1) / 2);
    grid = g.add(
        grid, g.mul(g.reshape(places, joined({{extent}, Shape(count - axis, 1)})), column(count - 1 - axis)));
  }
  return g.cast(grid, g.type(matrices));
}

constexpr OperatorRow kGridRows[] = {
    {"AffineGrid", affine_grid, "xc", "align_corners"},
    {"GridSample", grid_sample, "xx",
     "align_corners mode=nearest|linear|bilinear|cubic|bicubic padding_mode=zeros|border|reflection"},
};

}  // namespace

Rows grid_operators() { return kGridRows; }

}  // namespace mf::lowering

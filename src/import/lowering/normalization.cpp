// Normalisations and softmaxes.

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

using NormKind = op::Normalize::Kind;

struct Statistics {
  ValueId mean = kAbsent;
  ValueId variance = kAbsent;
};

// In fp32, because a variance soon exceeds what fp16 holds.
Statistics measure(Emitter& g, ValueId x, const std::vector<int>& axes) {
  x = g.cast(x, kSingle);
  float count = 1;
  for (const int axis : axes) count *= static_cast<float>(g.extent(x, axis));
  const Emitter::Precise precise(g);
  const ValueId mean = g.reduce(op::Reduce::Kind::kSum, x, axes, 1 / count);
  return {mean, g.emit(op::Reduce{op::Reduce::Kind::kSquares, axes, 1 / count}, {x, mean})};
}

float epsilon_of(const NodeReader& node) { return node.real("epsilon", 1e-5F); }

// scale / sqrt(variance + epsilon)
ValueId gain(Emitter& g, const NodeReader& node, ValueId scale, ValueId variance) {
  const Emitter::Precise precise(g);
  return g.div(scale, g.apply(Function::kSqrt, g.plus(g.cast(variance, kSingle), epsilon_of(node))));
}

ValueId per_channel(Emitter& g, ValueId vector, ValueId x) {
  require(g.shape(vector) == Shape{g.extent(x, 1)}, "'", g.name(vector), "' is ", to_string(g.shape(vector)),
          ", but there are ", g.extent(x, 1), " channels");
  return g.along(vector, 1, g.rank(x));
}

ValueId standardize(Emitter& g, const NodeReader& node, ValueId x, const Statistics& statistics,
                    ValueId scale, ValueId bias) {
  const ValueId factor = gain(g, node, per_channel(g, scale, x), statistics.variance);
  const ValueId scaled = g.mul(g.sub(x, statistics.mean), factor);
  return g.cast(g.add(scaled, per_channel(g, bias, x)), g.type(x));
}

ValueId batch_norm_in_training(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  std::vector<int> axes = axis_range(0, g.rank(x));
  axes.erase(axes.begin() + 1);
  const Statistics batch = measure(g, x, axes);
  const double momentum = node.real("momentum", 0.9F);
  for (const size_t i : {1, 2}) {
    const ValueId running = node.input(2 + i);
    const ValueId fresh =
        g.times(g.reshape(i == 1 ? batch.mean : batch.variance, g.shape(running)), 1 - momentum);
    node.set_output(i, g.cast(g.add(g.times(running, momentum), fresh), g.type(running)));
  }
  return standardize(g, node, x, batch, node.input(1), node.input(2));
}

ValueId batch_norm(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 2, kMaxRank);
  if (node.flag("training_mode")) return batch_norm_in_training(g, node);
  auto parameter = [&](size_t index) { return per_channel(g, node.input(index), x); };
  const ValueId scale = parameter(1);
  const ValueId factor = gain(g, node, scale, parameter(4));
  const ValueId shift = g.mul(parameter(3), factor);
  const ValueId term = g.cast(g.sub(parameter(2), shift), g.type(x));
  return g.add(g.mul(x, g.cast(factor, g.type(x))), term);
}

ValueId instance_norm(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 3, kMaxRank);
  return standardize(g, node, x, measure(g, x, axis_range(2, g.rank(x))), node.input(1), node.input(2));
}

ValueId group_norm(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 2, kMaxRank);
  const Shape shape = g.shape(x);
  const int64_t groups = node.sizes("num_groups", 1, 1, {})[0];
  require(shape[1] % groups == 0, shape[1], " channels do not make ", groups, " groups");
  const int64_t members = shape[1] / groups;
  const Statistics grouped =
      measure(g, g.reshape(x, {shape[0], groups, members, extent_product(shape, 2)}), {2, 3});
  auto to_channels = [&](ValueId values, int64_t batch, const Shape& result) {
    const Emitter::Precise precise(g);
    return g.reshape(g.expand(g.reshape(values, {batch, groups, 1}), {batch, groups, members}), result);
  };
  // Before opset 21 the scale and the bias are for each group.
  auto parameter = [&](size_t index) {
    return node.opset() < 21 && g.count(node.input(index)) == groups
               ? to_channels(node.input(index), 1, {shape[1]})
               : node.input(index);
  };
  const Shape small = joined({part_of(shape, 0, 2), Shape(shape.size() - 2, 1)});
  const Statistics spread{to_channels(grouped.mean, shape[0], small),
                          to_channels(grouped.variance, shape[0], small)};
  const ValueId scale = parameter(1);
  return standardize(g, node, x, spread, scale, parameter(2));
}

ValueId scaled_rows(Emitter& g, const NodeReader& node, NormKind kind) {
  const ValueId x = node.input(0);
  ValueId y = g.mul(g.normalize_from(x, kind, node.axis(g.rank(x), -1), epsilon_of(node)), node.input(1));
  if (node.has_input(2)) y = g.add(y, node.input(2));
  require(g.shape(y) == g.shape(x), "the scale or the bias is larger than the input");
  return y;
}

ValueId layer_norm(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  if (node.wants_output(1) || node.wants_output(2)) {
    const Statistics rows = measure(g, x, axis_range(node.axis(g.rank(x), -1), g.rank(x)));
    node.set_output(1, rows.mean);
    node.set_output(2, gain(g, node, g.scalar(1, kSingle), rows.variance));
  }
  return scaled_rows(g, node, NormKind::kStandardize);
}

ValueId rms_norm(Emitter& g, NodeReader& node) {
  return g.cast(scaled_rows(g, node, NormKind::kRootMeanSquare), g.type(node.input(1)));
}

ValueId norm_normalization(Emitter& g, NodeReader& node) {
  const ValueId x = g.cast(node.input(0), kSingle);
  const int axis = node.axis(g.rank(x), -1);
  const ValueId divisor = [&] {
    const Emitter::Precise precise(g);
    const ValueId norm = node.integer("p", 2) == 1
                             ? g.reduce(op::Reduce::Kind::kSum, g.apply(Function::kAbs, x), {axis})
                             : g.apply(Function::kSqrt, g.reduce(op::Reduce::Kind::kSquares, x, {axis}));
    const ValueId is_zero = g.equal(norm, g.scalar(0, kSingle));
    return g.where(is_zero, g.scalar(1, kSingle), norm);
  }();
  return g.cast(g.div(x, divisor), g.type(node.input(0)));
}

ValueId local_response_norm(Emitter& g, NodeReader& node) {
  const ValueId x = g.cast(node.input(0, 3, kMaxRank), kSingle);
  const int64_t size = node.sizes("size", 1, 1, {})[0];
  const int64_t channels = g.extent(x, 1);
  const Table neighbours = make_table(g, x, 1, channels, size, [&](int64_t channel, Taps& taps) {
    const int64_t last = std::min(channel + size / 2, channels - 1);
    for (int64_t at = std::max<int64_t>(channel - (size - 1) / 2, 0); at <= last; ++at) taps.push_back({at});
  });
  const Emitter::Precise precise(g);
  const ValueId base = g.apply(Function::kAffine, resample(g, g.mul(x, x), Combine::kSum, {neighbours}),
                               node.real("alpha", 1e-4F) / static_cast<float>(size), node.real("bias", 1));
  return g.cast(g.mul(x, g.combine(Function::kPow, base, g.scalar(-node.real("beta", 0.75F), kSingle))),
                g.type(node.input(0)));
}

template <NormKind K>
ValueId softmax(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  if (node.opset() < 13) return g.normalize_from(x, K, node.axis(g.rank(x), 1));
  return g.emit(op::Normalize{K, node.axis(g.rank(x), -1)}, {x});
}

// Statistics are fp32 whatever `stash_type` says.
constexpr OperatorRow kNormalizationRows[] = {
    {"BatchNormalization", batch_norm, "xxxxx", "epsilon momentum training_mode is_test=1 spatial=1"},
    {"GroupNormalization", group_norm, "xxx", "epsilon num_groups stash_type"},
    {"InstanceNormalization", instance_norm, "xxx", "epsilon"},
    {"LRN", local_response_norm, "x", "alpha beta bias size"},
    {"LayerNormalization", layer_norm, "xxx", "axis epsilon stash_type"},
    {"LogSoftmax", softmax<NormKind::kLogSoftmax>, "x", "axis"},
    {"LpNormalization", norm_normalization, "x", "axis p=1|2"},
    {"RMSNormalization", rms_norm, "xx", "axis epsilon stash_type"},
    {"Softmax", softmax<NormKind::kSoftmax>, "x", "axis"},
};

}  // namespace

Rows normalization_operators() { return kNormalizationRows; }

}  // namespace mf::lowering

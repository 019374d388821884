// Operators that compute on padded tensors as on any others, once the padding cannot reach a true element.
#include <algorithm>
#include <ranges>

#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

void expect_constant_inputs(const VaryingNode& v, size_t first) {
  for (size_t index = first; index < v.node.input_count(); ++index) v.expect_constant_extents(index);
}

// Each element depends only on the first input's at its own place.
Padded in_place_rule(VaryingNode& v) {
  if (v.node.operation() != "CastLike") expect_constant_inputs(v, 1);
  return {v.lower_padded(), v.input(0).extents};
}

// The result of lowering the padded tensors, whose first axis has this count.
Padded with_batch(VaryingNode& v, Count batch) {
  const ValueId result = v.lower_padded();
  const Shape shape = v.g.shape(result);
  if (shape.empty() || shape[0] != v.padding.bound(batch))
    fail(Fault::kUnsupported, "it changes an axis whose length depends on the data");
  Extents extents(shape.begin(), shape.end());
  extents[0] = batch;
  return {result, extents};
}

// The items of a batch are independent, as the regions are in a detector's second stage.
Padded batch_rule(VaryingNode& v) {
  const Extents extents = v.input(0, 2, kMaxRank).extents;
  expect_constant_inputs(v, 1);
  v.expect_constant_extents(0, v.node.flag("training_mode") || v.node.flag("transA") ? 0 : 1);
  return with_batch(v, extents[0]);
}

// Any axis that is not resized may vary, such as the one that counts a detector's masks.
Padded resize_rule(VaryingNode& v) {
  constexpr size_t kSizes = 3;
  Emitter& g = v.g;
  Padded x = v.input(0);
  const int rank = g.rank(x.value);
  const std::vector<int> axes =
      v.node.has("axes") ? checked_axes(v.node.ints("axes"), rank) : axis_range(0, rank);
  const size_t scales_index = v.node.operation() == "Upsample" || v.node.opset() < 11 ? 1 : 2;
  const Floats scales =
      v.node.has_input(scales_index) ? g.floats(v.node.input(scales_index)) : v.node.floats("scales");
  Extents sizes = v.node.has_input(kSizes) ? v.counts_in(kSizes) : Extents();
  const bool only_stretches = v.node.word("keep_aspect_ratio_policy", "stretch") == "stretch" &&
                              v.node.word("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_kept =
        i < sizes.size() ? sizes[i] == x.extents[axes[i]] : i < scales.size() && scales[i] == 1;
    if (!is_kept || !only_stretches) v.expect_constant_extents(0, axes[i], axes[i] + 1);
    if (is_kept && i < sizes.size()) sizes[i] = g.extent(x.value, axes[i]);
  }
  if (!sizes.empty() && !varies(sizes)) v.node.replace_input(kSizes, g.int_list(v.padding.bounds(sizes)));
  x.value = v.lower_padded();
  for (const int axis : axes) {
    if (x.extents[axis].is_constant()) x.extents[axis] = g.extent(x.value, axis);
  }
  return x;
}

Padded regions_rule(VaryingNode& v) {
  v.expect_constant_extents(0);
  v.expect_constant_extents(1, 1);
  const Count regions = v.input(1, 2, 2).extents[0];
  v.expect_extents(2, {regions});
  const Padded images{v.padding.fitted(v.node.input(2), {regions}), {regions}};
  v.node.replace_input(2, v.padding.masked(images, v.g.scalar_like(0, images.value)));
  return with_batch(v, regions);
}

// The sequences of a batch are independent, as the lines are that a text detector has found.
Padded recurrent_rule(VaryingNode& v) {
  constexpr size_t kLengths = 4;
  const size_t axis = v.node.flag("layout") ? 0 : 1;
  const Count batch = v.input(0, 3, 3).extents[axis];
  const auto with_sequences = [&](ValueId id, size_t at) {
    const Shape shape = v.g.shape(id);
    require(at < shape.size(), "'", v.g.name(id), "' has too few axes");
    Padded padded{id, {shape.begin(), shape.end()}};
    padded.extents[at] = batch;
    return padded;
  };
  for (size_t index = 0; index < v.node.input_count(); ++index) {
    const bool has_batch = index == 0 || (index >= kLengths && index <= kLengths + 2);
    const size_t at = !has_batch ? kMaxRank : index == kLengths ? 0 : axis;
    v.expect_constant_extents(index, 0, at);
    v.expect_constant_extents(index, at + 1);
    if (has_batch && v.node.has_input(index)) {
      const Padded operand = with_sequences(v.node.input(index), at);
      v.expect_extents(index, operand.extents);
      const ValueId fitted = v.padding.fitted(operand.value, operand.extents);
      // The lengths are checked, those of the padding too.
      v.node.replace_input(
          index, index == kLengths ? v.padding.masked(fitted, 0, batch, v.g.scalar_like(0, fitted)) : fitted);
    }
  }
  const ValueId outputs = v.lower_padded();
  for (size_t index = 1; index < v.node.output_count(); ++index) {
    if (v.node.wants_output(index)) v.set_output(index, with_sequences(v.node.further_output(index), axis));
  }
  return with_sequences(outputs, 2 * axis);
}

Padded grid_sample_rule(VaryingNode& v) {
  const Extents maps = v.input(0, 3, kMaxRank).extents;
  const ValueId grid = v.node.input(1, static_cast<int>(maps.size()));
  v.expect_constant_extents(0, 1);
  v.expect_constant_extents(1, maps.size() - 1);
  v.node.replace_input(1, v.padding.resized(grid, 0, v.padding.bound(maps[0])));
  Extents extents = v.input(1).extents;
  extents[0] = maps[0];
  v.expect_extents(1, extents);
  extents.pop_back();
  extents.insert(extents.begin() + 1, maps[1]);
  return {v.lower_padded(), extents};
}

Padded row_norm_rule(VaryingNode& v) {
  const int axis = v.node.axis(v.g.rank(v.node.input(0)), -1);
  v.expect_constant_extents(0, axis, v.node.operation() == "LpNormalization" ? axis + 1 : SIZE_MAX);
  return in_place_rule(v);
}

// Masks the first input along these axes.
void neutralise(VaryingNode& v, const std::vector<int>& axes, ValueId neutral) {
  Padded x = v.input(0);
  for (const int axis : axes) x.value = v.padding.masked(x.value, axis, x.extents[axis], neutral);
  v.node.replace_input(0, x.value);
}

Padded softmax_rule(VaryingNode& v) {
  const ValueId x = v.node.input(0);
  const bool flattens = v.node.opset() < 13;
  const int axis = v.node.axis(v.g.rank(x), flattens ? 1 : -1);
  neutralise(v, axis_range(axis, flattens ? v.g.rank(x) : axis + 1), v.padding.extreme(v.g.type(x), false));
  return in_place_rule(v);
}

Padded running_sum_rule(VaryingNode& v) {
  const ValueId x = v.node.input(0);
  neutralise(v, {checked_axis(v.g.ints(v.node.single_input(1))[0], v.g.rank(x))},
             v.g.scalar_like(v.node.operation() == "CumProd" ? 1 : 0, x));
  return in_place_rule(v);
}

Extents reduced_extents(const VaryingNode& v, const std::vector<int>& axes) {
  const Extents whole = v.input(0).extents;
  Extents extents;
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) != 0;
    if (!is_reduced || v.node.flag("keepdims", true)) extents.push_back(is_reduced ? 1 : whole[axis]);
  }
  return extents;
}

ValueId masked_mean(VaryingNode& v, const std::vector<int>& axes) {
  Emitter& g = v.g;
  const Padded x = v.input(0);
  Count terms = 1;
  for (const int axis : axes) terms = v.counts.mul(terms, x.extents[axis]);
  if (terms.is_constant()) return v.lower_padded();
  const ElementType wide = is_float(g.type(x.value)) ? kSingle : ElementType::kInt64;
  const Emitter::Precise precise(g);
  v.node.replace_input(0, g.cast(x.value, wide));
  const ValueId sum = find_operator("ReduceSum")->lower(g, v.node);
  return g.cast(g.div(sum, g.cast(v.counts.value(terms), wide)), g.type(x.value));
}

Padded reduction_rule(VaryingNode& v) {
  const ValueId x = v.node.input(0);
  std::vector<int> axes = checked_axes(v.node.ints("axes", 1), v.g.rank(x));
  if (axes.empty() && !v.node.flag("noop_with_empty_axes")) axes = axis_range(0, v.g.rank(x));
  const std::string& name = v.node.operation();
  const bool compares = name == "ReduceMin" || name == "ReduceMax" || name == "ReduceLogSumExp";
  neutralise(v, axes,
             compares ? v.padding.extreme(v.g.type(x), name == "ReduceMin")
                      : v.g.scalar_like(name == "ReduceProd" ? 1 : 0, x));
  return {name == "ReduceMean" ? masked_mean(v, axes) : v.lower_padded(), reduced_extents(v, axes)};
}

Padded arg_extreme_rule(VaryingNode& v) {
  const Padded x = v.input(0);
  const int axis = v.node.axis(v.g.rank(x.value), 0);
  neutralise(v, {axis}, v.padding.extreme(v.g.type(x.value), v.node.operation() == "ArgMin"));
  ValueId places = v.lower_padded();
  // From the end, the padding wins a tie with its own value.
  if (v.node.flag("select_last_index"))
    places = v.g.combine(Function::kMin, places, v.counts.value(v.counts.sub(x.extents[axis], 1)));
  return {places, reduced_extents(v, {axis})};
}

// Gives both factors the same padding of zeros along the axes that their product sums over.
void clear_depths(VaryingNode& v, int first_axis, int second_axis) {
  const Count depth = v.input(0).extents[first_axis];
  if (depth.is_constant() && v.input(1).extents[second_axis].is_constant()) return;
  v.checks.expect_equal(depth, v.input(1).extents[second_axis], "its factors' depths differ");
  for (const auto& [index, axis] : {std::pair{0, first_axis}, {1, second_axis}}) {
    const ValueId factor = v.padding.resized(v.node.input(index), axis, v.padding.bound(depth));
    v.node.replace_input(index, v.padding.masked(factor, axis, depth, v.g.scalar_like(0, factor)));
  }
}

Padded matmul_rule(VaryingNode& v) {
  const std::array ranks{v.g.rank(v.node.input(0, 1, kMaxRank)), v.g.rank(v.node.input(1, 1, kMaxRank))};
  clear_depths(v, ranks[0] - 1, std::max(ranks[1] - 2, 0));
  const auto batch_of = [&](size_t index) {
    Extents extents = v.input(index).extents;
    extents.resize(std::max(ranks[index] - 2, 0));
    return extents;
  };
  Extents extents = v.padding.broadcast(batch_of(0), batch_of(1));
  for (const size_t index : {0, 1}) {
    const Padded factor = v.input(index);
    if (ranks[index] <= 2) continue;
    Extents wanted = extents;
    wanted.insert(wanted.end(), factor.extents.end() - 2, factor.extents.end());
    v.node.replace_input(index, v.padding.aligned(factor, wanted));
  }
  if (ranks[0] > 1) extents.push_back(v.input(0).extents[ranks[0] - 2]);
  if (ranks[1] > 1) extents.push_back(v.input(1).extents.back());
  return {v.lower_padded(), extents};
}

Padded gemm_rule(VaryingNode& v) {
  const int rows_axis = v.node.flag("transA") ? 1 : 0;
  const int columns_axis = v.node.flag("transB") ? 0 : 1;
  const Extents extents{v.input(0, 2, 2).extents[rows_axis], v.input(1, 2, 2).extents[columns_axis]};
  clear_depths(v, 1 - rows_axis, 1 - columns_axis);
  if (v.node.has_input(2)) v.node.replace_input(2, v.padding.aligned(v.input(2), extents));
  return {v.lower_padded(), extents};
}

// The equation must name every axis, the result's too.
Padded einsum_rule(VaryingNode& v) {
  std::string equation = v.node.word("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || equation.find('.') != std::string::npos) expect_constant_inputs(v, 0);
  const std::string kept = equation.substr(arrow + 2);
  std::vector<std::string> terms;
  std::map<char, Count> labelled;
  for (const auto written : std::views::split(std::string_view(equation).substr(0, arrow), ',')) {
    const Extents own = v.input(terms.size()).extents;
    const std::string& term = terms.emplace_back(written.begin(), written.end());
    require(term.size() == own.size(), "the term '", term, "' does not fit its input");
    for (size_t axis = 0; axis < own.size(); ++axis) {
      Count& extent = labelled.try_emplace(term[axis], 1).first->second;
      extent = v.padding.broadcast({extent}, {own[axis]})[0];
    }
  }
  const auto extents_of = [&](const std::string& labels) {
    Extents extents;
    for (const char label : labels) extents.push_back(labelled[label]);
    return extents;
  };
  for (size_t index = 0; index < terms.size(); ++index) {
    const Padded factor = v.input(index);
    const Extents wanted = extents_of(terms[index]);
    ValueId x = v.padding.aligned(factor, wanted);
    for (int axis = 0; axis < std::ssize(wanted); ++axis) {
      if (factor.extents[axis] != 1 && kept.find(terms[index][axis]) == std::string::npos)
        x = v.padding.masked(x, axis, wanted[axis], v.g.scalar_like(0, x));
    }
    v.node.replace_input(index, x);
  }
  return {v.lower_padded(), extents_of(kept)};
}

constexpr VaryingRule kLayerRules[] = {
    {"ArgMax ArgMin", arg_extreme_rule},
    {"AveragePool BatchNormalization Conv ConvInteger ConvTranspose DepthToSpace GlobalAveragePool "
     "GlobalMaxPool "
     "GroupNormalization InstanceNormalization LRN LpPool MaxPool QLinearConv QLinearMatMul SpaceToDepth "
     "com.microsoft.QGemm com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool",
     batch_rule},
    {"CastLike DequantizeLinear Dropout Identity QuantizeLinear Trilu com.microsoft.DequantizeLinear "
     "com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSigmoid com.microsoft.QuantizeLinear",
     in_place_rule},
    {"CumProd CumSum", running_sum_rule},
    {"Einsum", einsum_rule},
    {"GRU LSTM RNN", recurrent_rule},
    {"Gemm", gemm_rule},
    {"GridSample", grid_sample_rule},
    {"LayerNormalization LpNormalization RMSNormalization", row_norm_rule},
    {"Hardmax LogSoftmax Softmax", softmax_rule},
    {"MatMul", matmul_rule},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     reduction_rule},
    {"Resize Upsample", resize_rule},
    {"RoiAlign", regions_rule},
    {"com.microsoft.QLinearAdd com.microsoft.QLinearMul com.microsoft.QLinearWhere", broadcast_rule},
};

}  // namespace

Padded broadcast_rule(VaryingNode& v) {
  if (v.node.flag("broadcast") && v.node.has("axis")) expect_constant_inputs(v, 0);
  Extents extents;
  for (size_t index = 0; index < v.node.input_count(); ++index) {
    if (v.node.has_input(index)) extents = v.padding.broadcast(extents, v.input(index).extents);
  }
  for (size_t index = 0; index < v.node.input_count(); ++index) {
    if (v.node.has_input(index)) v.node.replace_input(index, v.padding.aligned(v.input(index), extents));
  }
  return {v.lower_padded(), extents};
}

VaryingRules layer_rules() { return kLayerRules; }

}  // namespace mf::lowering

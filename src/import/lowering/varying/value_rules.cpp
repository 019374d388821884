// Operators that read a varying shape, make a tensor of one, or choose a branch in a run.
#include <algorithm>
#include <cmath>

#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

Padded shape_rule(VaryingNode& v) {
  const Extents extents = v.input(0).extents;
  const int64_t rank = std::ssize(extents);
  const auto axis = [&](const char* key, int64_t fallback) {
    const int64_t given = v.node.integer(key, fallback);
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = axis("start", 0);
  const Extents part(extents.begin() + start, extents.begin() + std::max(start, axis("end", rank)));
  return {v.padding.tracer.list(part), {std::ssize(part)}};
}

Padded size_rule(VaryingNode& v) {
  const ValueId size = v.g.reshape(v.padding.tracer.list({v.counts.product(v.input(0).extents)}), {});
  return {v.padding.tracer.settled(size), {}};
}

Padded constant_of_shape_rule(VaryingNode& v) {
  Extents extents = v.counts_in(0);
  for (Count& extent : extents) extent = extent.is_constant() ? extent : v.limited(v.counts.max(extent, 0));
  v.node.replace_input(0, v.g.int_list(v.padding.bounds(extents)));
  return {v.lower_padded(), extents};
}

// Of a scalar that may be a float with a fraction.
Interval scalar_interval(VaryingNode& v, ValueId id) {
  if (v.g.is_known(id)) {
    const double value = v.g.floats(id)[0];
    return std::isfinite(value) ? Interval{value, value} : Interval{};
  }
  const std::optional<Extents> element = v.padding.tracer.elements(id);
  return element ? v.counts.interval(element->front()) : Interval{};
}

Count range_length(VaryingNode& v, const Values& operands) {
  Emitter& g = v.g;
  Extents whole;
  for (const ValueId id : operands) {
    if (const std::optional<Extents> element = v.padding.tracer.elements(id))
      whole.push_back(element->front());
  }
  if (whole.size() == operands.size() && whole[2].is_constant()) {
    const int64_t step = std::clamp<int64_t>(whole[2].offset, -INT32_MAX, INT32_MAX);
    require(step != 0, "the range has no end");
    const Count distance = step > 0 ? v.counts.sub(whole[1], whole[0]) : v.counts.sub(whole[0], whole[1]);
    return v.counts.div_up(v.counts.max(distance, 0), std::abs(step));
  }
  const Emitter::Precise precise(g);
  const ValueId distance = g.cast(g.sub(operands[1], operands[0]), kSingle);
  const ValueId steps = g.apply(Function::kCeil, g.div(distance, g.cast(operands[2], kSingle)));
  const Interval reach =
      interval_of(Function::kSub, scalar_interval(v, operands[1]), scalar_interval(v, operands[0]));
  const Interval step = scalar_interval(v, operands[2]);
  Interval most;
  // One more allows for fp32's rounding.
  if (step.lowest == step.highest && step.lowest != 0)
    most.highest = std::ceil(std::max(reach.lowest / step.lowest, reach.highest / step.lowest)) + 1;
  return v.counts.max(v.counts.variable(steps, most), 0);
}

Padded range_rule(VaryingNode& v) {
  Emitter& g = v.g;
  const Values operands{v.node.single_input(0), v.node.single_input(1), v.node.single_input(2)};
  const Count length = v.limited(range_length(v, operands));
  const Emitter::Precise precise(g);
  const ValueId numbers = g.cast(v.padding.positions(v.padding.bound(length)), g.type(operands[0]));
  return {g.add(g.mul(numbers, operands[2]), operands[0]), {length}};
}

// Where the condition depends on the data, both branches have been lowered, and both will run.
Padded branch_rule(VaryingNode& v) {
  const size_t count = v.node.output_count();
  require(v.node.input_count() == 1 + 2 * count, "each branch must give ", count, " outputs");
  const ValueId condition = v.node.single_input(0);
  for (size_t i = 0; i < count; ++i) {
    if (!v.node.wants_output(i) && i > 0) continue;
    if (v.g.is_known(condition)) {
      v.set_output(i, v.input(1 + i + (v.g.floats(condition)[0] != 0 ? 0 : count)));
    } else {
      v.set_output(i, v.padding.either(v.count_in(0), v.input(1 + i), v.input(1 + count + i)));
    }
  }
  return v.further_output(0);
}

constexpr VaryingRule kValueRules[] = {
    {"ConstantOfShape", constant_of_shape_rule},
    {"If", branch_rule},
    {"Range", range_rule},
    {"Shape", shape_rule},
    {"Size", size_rule},
};

}  // namespace

VaryingRules value_rules() { return kValueRules; }

}  // namespace mf::lowering

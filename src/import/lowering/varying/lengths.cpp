#include "import/lowering/varying/lengths.h"

#include <algorithm>

namespace mf::lowering {

Values Lengths::lower(const ModelNode& node, NodeReader& reader) {
  bool reads_shape = false;
  for (size_t i = 0; i < reader.input_count(); ++i) {
    if (reader.has_input(i)) reads_shape |= padding_.tracer.has_traced(reader.input(i));
  }
  Values outputs(node.outputs.size(), kAbsent);
  if (needs_rule(node, reader)) {
    outputs = lower_by_rule(node, reader);
  } else {
    const ValueId first = find_operator(node.operation)->lower(g_, reader);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (i == 0 || reader.wants_output(i)) outputs[i] = i == 0 ? first : reader.further_output(i);
    }
  }
  // The constant extents of a varying shape must fold as those of any other do.
  for (ValueId& id : outputs) {
    if (reads_shape && id != kAbsent) id = padding_.tracer.settled(id);
  }
  return outputs;
}

bool Lengths::needs_rule(const ModelNode& node, const NodeReader& reader) const {
  const OperatorRow& row = *find_operator(node.operation);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (varying_.contains(node.inputs[i])) return true;
    if (row.input_role(i) == 'v' && reader.has_input(i) && !g_.is_known(reader.input(i))) return true;
  }
  return row.lower == nullptr;
}

Values Lengths::lower_by_rule(const ModelNode& node, NodeReader& reader) {
  std::vector<Extents> extents;
  extents.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i)
    extents.push_back(extents_of(node.inputs[i], reader.optional_input(i)));
  std::optional<int64_t> bound;
  for (const std::string& name : node.outputs) {
    if (const auto found = bounds_.find(name); found != bounds_.end())
      bound = std::max(bound.value_or(0), found->second);
  }
  VaryingNode v(padding_, reader, std::move(extents), bound, exceeded_);
  const VaryingLowering rule = find_varying_rule(node.operation);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (rule == nullptr || find_operator(node.operation)->input_role(i) == 'c') v.expect_constant_extents(i);
  }
  if (rule == nullptr) fail(Fault::kInternal, "it has no rule for lengths that depend on the data");

  Values outputs(node.outputs.size(), kAbsent);
  const Padded first = rule(v);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!reader.wants_output(i)) continue;
    Padded output = i == 0 ? first : v.further_output(i);
    output.extents = v.limited(output.extents);
    outputs[i] = padding_.fitted(output.value, output.extents);
    if (node.operation == "NonZero") zero_padded_.insert(node.outputs[i]);
    if (varies(output.extents)) varying_[node.outputs[i]] = std::move(output.extents);
  }
  return outputs;
}

Extents Lengths::extents_of(const std::string& name, ValueId id) const {
  if (const auto found = varying_.find(name); found != varying_.end()) return found->second;
  const Shape shape = id == kAbsent ? Shape() : g_.shape(id);
  return {shape.begin(), shape.end()};
}

std::vector<LoweredOutput> Lengths::finish(const std::vector<std::string>& names, const Values& outputs) {
  for (const auto& [name, bound] : bounds_) {
    if (!varying_.contains(name))
      fail(Fault::kInvalidArgument, "'", name,
           "' has no length that depends on the data, so it takes no bound");
  }
  Counts& counts = padding_.counts;
  const auto length = [&](int axis, Count count) {
    return Length{axis, counts.value(counts.where(exceeded_, -1, count))};
  };
  std::vector<LoweredOutput> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    g_.name_values(g_.name(outputs[i]));
    const Padded output{outputs[i], extents_of(names[i], outputs[i])};
    LoweredOutput& result = results.emplace_back(LoweredOutput{output.value});
    if (!varies(output.extents)) continue;
    if (!zero_padded_.contains(names[i]))
      result.value = padding_.masked(output, g_.scalar_like(0, output.value));
    for (int axis = 0; axis < std::ssize(output.extents); ++axis) {
      if (!output.extents[axis].is_constant()) result.lengths.push_back(length(axis, output.extents[axis]));
    }
  }
  if (exceeded_ == 0 ||
      std::ranges::any_of(results, [](const LoweredOutput& each) { return !each.lengths.empty(); }))
    return results;
  // Some count must tell of an exceeded bound.
  const auto carrier =
      std::ranges::find_if(results, [&](const LoweredOutput& each) { return g_.rank(each.value) > 0; });
  if (carrier == results.end())
    fail(Fault::kUnsupported, "a model whose outputs are all scalars takes no bound");
  carrier->lengths.push_back(length(0, g_.extent(carrier->value, 0)));
  return results;
}

}  // namespace mf::lowering

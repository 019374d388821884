#include "import/lowering/varying/lengths.h"

#include <algorithm>

namespace mf::lowering {

Values Lengths::lower(const ModelNode& node, NodeReader& reader, const LoopBody& body) {
  bool reads_shape = false;
  for (size_t i = 0; i < reader.input_count(); ++i) {
    if (reader.has_input(i)) reads_shape |= padding_.tracer.has_traced(reader.input(i));
  }
  Values outputs(node.outputs.size(), kAbsent);
  // An earlier iteration of a loop may have given the same names.
  for (const std::string& name : node.outputs) varying_.erase(name);
  if (needs_rule(node, reader)) {
    reader.note_rule();
    outputs = lower_by_rule(node, reader, body);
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
    const char role = row.input_role(i);
    if ((role == 'v' || role == 'i') && reader.has_input(i) && !g_.is_known(reader.input(i))) return true;
  }
  if (padding_.has_varying_members() && reader.has_input(0) && g_.is_sequence(reader.input(0)))
    return find_varying_rule(node.operation) != nullptr;
  return row.lower == nullptr;
}

const Bounds::value_type* Lengths::bound_for(const ModelNode& node) const {
  const Bounds::value_type* highest = nullptr;
  for (const std::string& name : node.outputs) {
    const auto found = bounds_.find(name);
    if (found != bounds_.end() && (highest == nullptr || found->second > highest->second)) highest = &*found;
  }
  return highest;
}

Values Lengths::lower_by_rule(const ModelNode& node, NodeReader& reader, const LoopBody& body) {
  std::vector<Extents> extents;
  extents.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i)
    extents.push_back(padded(node.inputs[i], reader.optional_input(i)).extents);
  const LoopBody bounded_body = [&](const std::vector<Padded>& parameters, Count runs) {
    if (!runs.is_constant()) may_have_bound_.insert(node.outputs.begin(), node.outputs.end());
    return body(parameters, runs);
  };
  VaryingNode v(padding_, reader, std::move(extents), bound_for(node), bounded_body);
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
    outputs[i] = output.value = padding_.fitted(output.value, output.extents);
    note(node.outputs[i], output);
  }
  return outputs;
}

Padded Lengths::padded(const std::string& name, ValueId id) const {
  if (id == kAbsent) return {};
  if (const auto found = varying_.find(name); found != varying_.end())
    return {id, found->second.extents, found->second.pads_with_zeros};
  return padding_.whole(id);
}

void Lengths::note(const std::string& name, const Padded& value) {
  varying_.erase(name);
  if (!varies(value.extents)) return;
  varying_.emplace(name, value);
  may_have_bound_.insert(name);
}

LoweredModel Lengths::finish(const std::vector<std::string>& names, const Values& outputs) {
  for (const auto& [name, bound] : bounds_) {
    if (!may_have_bound_.contains(name))
      fail(Fault::kInvalidArgument, "'", name,
           "' has no length that depends on the data, so it takes no bound");
  }
  Counts& counts = padding_.counts;
  const Count status = padding_.checks.status();
  LoweredModel lowered{.status = status == 0 ? kAbsent : counts.value(status),
                       .complaints = padding_.checks.complaints()};
  for (size_t i = 0; i < outputs.size(); ++i) {
    g_.name_values(g_.name(outputs[i]));
    const Padded output = padded(names[i], outputs[i]);
    LoweredOutput& result = lowered.outputs.emplace_back(LoweredOutput{output.value});
    if (!varies(output.extents)) continue;
    if (!output.pads_with_zeros) result.value = padding_.masked(output, g_.scalar_like(0, output.value));
    for (int axis = 0; axis < std::ssize(output.extents); ++axis) {
      const Count extent = output.extents[axis];
      if (!extent.is_constant())
        result.lengths.push_back({axis, counts.value(counts.where(status, status, extent))});
    }
  }
  return lowered;
}

}  // namespace mf::lowering

// Operators that join padded tensors, at once or by way of a sequence.
#include "import/lowering/varying/rules.h"

namespace mf::lowering {
namespace {

// As in ONNX Runtime, the first part that is not empty gives the other axes' extents, and an empty part fits
// any.
Extents joined_extents(VaryingNode& v, const std::vector<Padded>& parts, int axis) {
  Counts& counts = v.counts;
  Extents extents = parts[0].extents;
  Count total = 0;
  for (const Padded& part : parts) {
    const Extents& own = part.extents;
    require(own.size() == extents.size(), "its inputs' ranks differ");
    for (int other = 0; other < std::ssize(own); ++other) {
      Count& extent = extents[other];
      if (other == axis || own[other] == extent) continue;
      const Count is_first = counts.less(total, counts.min(own[axis], 1));
      // Later operators may need a constant extent to stay one.
      if (is_first.is_constant() || !extent.is_constant())
        extent = counts.where(is_first, own[other], extent);
      v.checks.expect(counts.max(counts.equal(own[axis], 0), counts.equal(own[other], extent)),
                      text("its inputs' extents differ on axis ", other));
    }
    total = counts.add(total, own[axis]);
  }
  extents[axis] = v.limited(total);
  return extents;
}

Padded concatenated(VaryingNode& v, const std::vector<Padded>& parts, int axis) {
  const Extents extents = joined_extents(v, parts, axis);
  Values fitted;
  Extents lengths;
  for (const Padded& part : parts) {
    Extents own = extents;
    own[axis] = lengths.emplace_back(part.extents[axis]);
    fitted.push_back(v.padding.fitted(part.value, own));
  }
  const ValueId all = v.g.concat(fitted, axis);
  if (!varies(std::span(lengths).first(lengths.size() - 1))) return {all, extents};
  const ValueId places = v.padding.joined_places(lengths);
  return {v.g.emit(op::Gather{axis}, {all, v.padding.resized(places, 0, v.padding.bound(extents[axis]))}),
          extents};
}

Padded concat_rule(VaryingNode& v) {
  const int axis = v.node.axis(v.g.rank(v.node.input(0)), {});
  std::vector<Padded> parts;
  parts.reserve(v.node.input_count());
  for (size_t i = 0; i < v.node.input_count(); ++i) parts.push_back(v.input(i));
  return concatenated(v, parts, axis);
}

Padded sequence_rule(VaryingNode& v) {
  for (size_t i = 0; i < v.node.input_count(); ++i) {
    if (v.node.has_input(i) && varies(v.input(i).extents))
      v.node.replace_input(i, v.padding.as_member(v.input(i)));
  }
  return {v.lower_padded(), {0}};
}

Padded sequence_at_rule(VaryingNode& v) { return v.padding.member(v.lower_padded()); }

Padded concat_sequence_rule(VaryingNode& v) {
  const Values members = v.g.members(v.node.input(0));
  require(!members.empty(), "the sequence is empty");
  const bool stacks = v.node.flag("new_axis");
  const int rank = v.g.rank(members[0]);
  const int axis = v.node.axis(rank + (stacks ? 1 : 0), {});
  std::vector<Padded> parts;
  for (const ValueId id : members) {
    require(v.g.rank(id) == rank, "its members' ranks differ");
    Padded& part = parts.emplace_back(v.padding.member(id));
    if (!stacks) continue;
    part.extents.insert(part.extents.begin() + axis, 1);
    part.value = v.g.reshape(id, v.padding.bounds(part.extents));
  }
  return concatenated(v, parts, axis);
}

constexpr VaryingRule kJoiningRules[] = {
    {"Concat", concat_rule},
    {"ConcatFromSequence", concat_sequence_rule},
    {"SequenceAt", sequence_at_rule},
    {"SequenceConstruct SequenceInsert", sequence_rule},
};

}  // namespace

VaryingRules joining_rules() { return kJoiningRules; }

}  // namespace mf::lowering

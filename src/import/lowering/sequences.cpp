// Lists of tensors, as exporters write for split and unbind. They exist only while a model is lowered.
#include <algorithm>

#include "import/limits.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

// `slack` is 1 where the place after the last member counts too.
int64_t position(Emitter& g, const NodeReader& node, size_t input, int64_t slack) {
  const int64_t count = std::ssize(g.members(node.input(0)));
  const int64_t given = g.ints(node.single_input(input))[0];
  require(given >= -count && given < count + slack, "a sequence of ", count, " has no position ", given);
  return given < 0 ? given + count : given;
}

ValueId empty(Emitter& g, NodeReader& /*node*/) { return g.sequence({}); }
ValueId construct(Emitter& g, NodeReader& node) { return g.sequence(node.all_inputs()); }
ValueId member(Emitter& g, NodeReader& node) { return g.members(node.input(0))[position(g, node, 1, 0)]; }

ValueId length(Emitter& g, NodeReader& node) {
  return g.reshape(g.int_list({std::ssize(g.members(node.input(0)))}), {});
}

ValueId insert(Emitter& g, NodeReader& node) {
  Values members = g.members(node.input(0));
  members.insert(node.has_input(2) ? members.begin() + position(g, node, 2, 1) : members.end(),
                 node.input(1));
  return g.sequence(std::move(members));
}

ValueId split_to_list(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const int axis = node.axis(g.rank(x), 0);
  const int64_t extent = g.extent(x, axis);
  const bool is_listed = node.has_input(1) && g.rank(node.input(1)) > 0;
  const Ints sizes = node.has_input(1) ? g.ints(node.input(1)) : Ints{1};
  require(is_listed || sizes[0] > 0, "the parts' size must be positive");
  check_count(is_listed ? sizes.size() : extent / sizes[0], kMaxNodes, "parts");
  Shape dropped = g.shape(x);
  dropped.erase(dropped.begin() + axis);
  Values parts;
  int64_t start = 0;
  while (is_listed ? parts.size() < sizes.size() : start < extent) {
    const int64_t size = is_listed ? sizes[parts.size()] : std::min(sizes[0], extent - start);
    require(size >= 0 && size <= extent - start, "the parts exceed the extent ", extent);
    const ValueId part = g.slice(x, axis, start, size);
    parts.push_back(node.has_input(1) || node.flag("keepdims", true) ? part : g.reshape(part, dropped));
    start += size;
  }
  require(start == extent, "the parts add up to ", start, ", not ", extent);
  return g.sequence(std::move(parts));
}

ValueId concat_list(Emitter& g, NodeReader& node) {
  Values parts = g.members(node.input(0));
  require(!parts.empty(), "the sequence is empty");
  const bool stacks = node.flag("new_axis");
  const int axis = node.axis(g.rank(parts[0]) + (stacks ? 1 : 0), {});
  for (ValueId& part : parts) {
    if (stacks)
      part = g.reshape(part, joined({part_of(g.shape(part), 0, axis), {1}, part_of(g.shape(part), axis)}));
  }
  return g.concat(parts, axis);
}

constexpr OperatorRow kSequenceRows[] = {
    {"ConcatFromSequence", concat_list, "x", "axis new_axis"},
    {"SequenceAt", member, "xc"},
    {"SequenceConstruct", construct, "x*"},
    {"SequenceEmpty", empty, "", "dtype"},
    {"SequenceInsert", insert, "xxc"},
    {"SequenceLength", length, "s"},
    {"SplitToSequence", split_to_list, "xc", "axis keepdims"},
};

}  // namespace

Rows sequence_operators() { return kSequenceRows; }

}  // namespace mf::lowering

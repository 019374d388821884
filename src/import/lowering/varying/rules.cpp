#include "import/lowering/varying/rules.h"

#include <algorithm>
#include <ranges>

namespace mf::lowering {

VaryingNode::VaryingNode(Padding& shared, NodeReader& reader, std::vector<Extents> extents,
                         const Bounds::value_type* bound, const LoopBody& loop_body)
    : padding(shared),
      g(shared.g),
      counts(shared.counts),
      checks(shared.checks),
      node(reader),
      body(loop_body),
      extents_(std::move(extents)),
      bound_(bound) {}

Extents VaryingNode::counts_in(size_t index) {
  const ValueId id = node.input(index);
  expect_constant_extents(index);
  // Only Split has longer lists, with a size for each output.
  const int64_t most = std::max(ShapeTracer::kMostElements, static_cast<int64_t>(node.output_count()));
  require(g.count(id) <= most, "'", g.name(id), "' has ", g.count(id), " elements, but may have only ", most);
  std::optional<Extents> elements = padding.tracer.elements(id);
  if (!elements) fail(Fault::kInvalidModel, "'", g.name(id), "' must hold integers");
  return std::move(*elements);
}

Extents VaryingNode::counts_in(const char* key, size_t index) {
  if (node.has_input(index)) return counts_in(index);
  const Ints attribute = node.ints(key);
  return {attribute.begin(), attribute.end()};
}

Count VaryingNode::count_in(size_t index) {
  const Extents elements = counts_in(index);
  require(elements.size() == 1, "'", g.name(node.input(index)), "' must have one element");
  return elements[0];
}

std::optional<int64_t> VaryingNode::given_bound() const {
  return bound_ != nullptr ? std::optional(bound_->second) : std::nullopt;
}

void VaryingNode::expect_within_bound(Count holds) {
  checks.expect(holds, text("the data gives it more elements than its bound allows; raise the bound '",
                            bound_->first, "', which is ", bound_->second));
}

void VaryingNode::expect_extents(size_t index, const Extents& wanted) {
  const std::string complaint = text("the shape of input ", index, " does not fit the other inputs");
  require(extents_[index].size() == wanted.size(), complaint);
  for (size_t axis = 0; axis < wanted.size(); ++axis)
    checks.expect_equal(extents_[index][axis], wanted[axis], complaint);
}

Count VaryingNode::limited(Count count) {
  if (bound_ == nullptr || count.is_constant()) return count;
  expect_within_bound(counts.combine(Function::kLessOrEqual, count, bound_->second));
  return counts.min(count, bound_->second);
}

Extents VaryingNode::limited(Extents extents) {
  for (Count& extent : extents) extent = limited(extent);
  return extents;
}

void VaryingNode::set_output(size_t index, Padded output) {
  node.set_output(index, output.value);
  further_extents_[index] = std::move(output.extents);
}

Padded VaryingNode::further_output(size_t index) const {
  const ValueId id = node.further_output(index);
  if (!further_extents_.contains(index))
    fail(Fault::kUnsupported, "output ", index, " is not supported where a length depends on the data");
  return {id, further_extents_.at(index)};
}

void VaryingNode::expect_constant_extents(size_t index, size_t first, size_t end) const {
  for (size_t axis = first; node.has_input(index) && axis < std::min(end, extents_[index].size()); ++axis) {
    if (!extents_[index][axis].is_constant()) {
      fail(Fault::kUnsupported, "it needs a fixed extent on axis ", axis, " of '", g.name(node.input(index)),
           "', but that depends on the data");
    }
  }
}

VaryingLowering find_varying_rule(const std::string& name) {
  static const auto table = [] {
    std::map<std::string, VaryingLowering> rules;
    for (const OperatorRow& row : elementwise_operators()) rules[row.name] = broadcast_rule;
    for (const VaryingRules family : {indexing_rules(), joining_rules(), layer_rules(), loop_rules(),
                                      selection_rules(), value_rules(), view_rules()}) {
      for (const VaryingRule& rule : family) {
        for (const auto word : std::views::split(std::string_view(rule.names), ' '))
          rules[std::string(word.begin(), word.end())] = rule.lower;
      }
    }
    return rules;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace mf::lowering

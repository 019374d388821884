// How operators are lowered where a length depends on the data. Each family's file holds its rules.
#pragma once

#include <functional>

#include "import/lowering/table.h"
#include "import/lowering/varying/padding.h"

namespace mf::lowering {

// Lowers a Loop's body once more. It takes the iteration number and the carried values, and gives the next
// condition and a value for each output. `runs` is 0 in a run in which the loop has ended before.
using LoopBody = std::function<std::vector<Padded>(const std::vector<Padded>& parameters, Count runs)>;

// A node with the true extents of its inputs.
class VaryingNode {
 public:
  // `bound` is the caller's for the node's result, or null.
  VaryingNode(Padding& shared, NodeReader& reader, std::vector<Extents> extents,
              const Bounds::value_type* bound, const LoopBody& loop_body);

  [[nodiscard]] Padded input(size_t index, int least_rank = 0, int most_rank = kMaxRank) const {
    return {node.input(index, least_rank, most_rank), extents_[index]};
  }
  // The elements of an input that holds extents, positions or the like.
  Extents counts_in(size_t index);
  // The same, where older opsets give an attribute instead.
  Extents counts_in(const char* key, size_t index);
  Count count_in(size_t index);

  // Held to the bound that the caller gave for this node's result, if any.
  Count limited(Count count);
  Extents limited(Extents extents);
  [[nodiscard]] std::optional<int64_t> given_bound() const;
  // For a rule that gives the bound a meaning of its own, so that it does not limit the outputs' lengths.
  void drop_bound() { bound_ = nullptr; }
  // A run in which `holds` is 0 fails, and asks for a higher bound.
  void expect_within_bound(Count holds);
  // A run fails unless an input has these true extents.
  void expect_extents(size_t index, const Extents& wanted);

  // The operator's plain lowering, on the padded tensors.
  ValueId lower_padded() { return find_operator(node.operation())->lower(g, node); }
  // Sets an output after the first, which a rule returns.
  void set_output(size_t index, Padded output);
  [[nodiscard]] Padded further_output(size_t index) const;

  // Fails, naming the input, unless its extents are constants from axis `first` up to, but without, `end`.
  void expect_constant_extents(size_t index, size_t first = 0, size_t end = SIZE_MAX) const;

  Padding& padding;
  Emitter& g;
  Counts& counts;
  Checks& checks;
  NodeReader& node;
  const LoopBody& body;

 private:
  std::vector<Extents> extents_;
  std::map<size_t, Extents> further_extents_;
  const Bounds::value_type* bound_;
};

// Returns the node's first output, which is then cropped or padded to the bounds of its extents.
using VaryingLowering = Padded (*)(VaryingNode&);

struct VaryingRule {
  const char* names;  // Of operators, between spaces.
  VaryingLowering lower;
};

using VaryingRules = std::span<const VaryingRule>;

// Null for an operator that takes only constant extents.
VaryingLowering find_varying_rule(const std::string& name);

// For operators that work element by element.
Padded broadcast_rule(VaryingNode& v);

VaryingRules indexing_rules();
VaryingRules joining_rules();
VaryingRules layer_rules();
VaryingRules loop_rules();
VaryingRules selection_rules();
VaryingRules value_rules();
VaryingRules view_rules();

}  // namespace mf::lowering

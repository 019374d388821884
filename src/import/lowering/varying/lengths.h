// The true extents of a model's values while it is lowered, for those whose length depends on the data.
#pragma once

#include <set>

#include "import/lowering.h"
#include "import/lowering/varying/rules.h"

namespace mf::lowering {

class Lengths {
 public:
  Lengths(Padding& padding, const Bounds& bounds) : g_(padding.g), padding_(padding), bounds_(bounds) {}

  // Lowers the node, by its rule if an input's length or a count that it reads is only known in a run.
  // Returns each of its outputs that is wanted. Only a Loop calls `body`.
  Values lower(const ModelNode& node, NodeReader& reader, const LoopBody& body);

  // A value of the model, with its true extents.
  [[nodiscard]] Padded padded(const std::string& name, ValueId id) const;
  // Records the true extents of a value of the model, in place of any earlier ones.
  void note(const std::string& name, const Padded& value);

  // Zeroes the padding. Fails on a bound that named no such length.
  LoweredModel finish(const std::vector<std::string>& names, const Values& outputs);

 private:
  [[nodiscard]] bool needs_rule(const ModelNode& node, const NodeReader& reader) const;
  [[nodiscard]] const Bounds::value_type* bound_for(const ModelNode& node) const;
  Values lower_by_rule(const ModelNode& node, NodeReader& reader, const LoopBody& body);

  Emitter& g_;
  Padding& padding_;
  const Bounds& bounds_;
  // By name, since one tensor of the graph may stand for several values: x and x[:n], for example.
  std::map<std::string, Padded> varying_;
  std::set<std::string> may_have_bound_;
};

}  // namespace mf::lowering

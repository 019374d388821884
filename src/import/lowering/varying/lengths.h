// The true extents of a model's values while it is lowered, for those whose length depends on the data.
#pragma once

#include <set>

#include "import/lowering.h"
#include "import/lowering/varying/rules.h"

namespace mf::lowering {

class Lengths {
 public:
  Lengths(Emitter& g, const Bounds& bounds) : g_(g), padding_(g), bounds_(bounds) {}

  // Lowers the node, by its rule if an input's length or a count that it reads is only known in a run.
  // Returns each of its outputs that is wanted.
  Values lower(const ModelNode& node, NodeReader& reader);

  // Zeroes the padding. Fails on a bound that named no such length.
  std::vector<LoweredOutput> finish(const std::vector<std::string>& names, const Values& outputs);

 private:
  [[nodiscard]] bool needs_rule(const ModelNode& node, const NodeReader& reader) const;
  Values lower_by_rule(const ModelNode& node, NodeReader& reader);
  [[nodiscard]] Extents extents_of(const std::string& name, ValueId id) const;

  Emitter& g_;
  Padding padding_;
  const Bounds& bounds_;
  // By name, since one tensor of the graph may stand for several values: x and x[:n], for example.
  std::map<std::string, Extents> varying_;
  std::set<std::string> zero_padded_;
  Count exceeded_;
};

}  // namespace mf::lowering

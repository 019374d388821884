// Follows a model's arithmetic on shapes element by element, so that it is known which elements of a shape
// are constants, which are a count that was seen before, and how large each can be.
#pragma once

#include <optional>

#include "import/lowering/varying/counts.h"

namespace mf::lowering {

class ShapeTracer {
 public:
  // As many as a list of pads has.
  static constexpr int64_t kMostElements = 2 * kMaxRank;

  ShapeTracer(Emitter& g, Counts& counts, Intervals& intervals)
      : g_(g), counts_(counts), intervals_(intervals) {}

  // A vector of these counts, which can be traced.
  ValueId list(const Extents& counts);
  // Empty if the tensor has floats that are not known to be whole. Fails on a long one that is no constant.
  std::optional<Extents> elements(ValueId id);

  [[nodiscard]] bool has_traced(ValueId id) const { return !g_.is_known(id) && traced_.contains(id); }
  // The same tensor as a constant, where every element turns out to be one.
  ValueId settled(ValueId id);

 private:
  using Element = std::optional<Count>;
  using Elements = std::vector<Element>;

  const Elements& trace(ValueId id, int depth);
  Elements trace_constant(ValueId id);
  Elements trace_node(const Node& node, int depth);
  Elements trace_move(const op::Operator& move, const Values& inputs, int depth);
  Elements trace_function(const Node& node, int depth);
  Element apply(const op::Elementwise& function, std::span<const Count> operands, bool has_floats);

  Emitter& g_;
  Counts& counts_;
  Intervals& intervals_;
  std::map<ValueId, Elements> traced_;
};

}  // namespace mf::lowering

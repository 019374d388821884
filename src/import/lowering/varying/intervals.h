// What is known, before a run, of the integers that a graph computes.
#pragma once

#include <map>

#include "import/lowering/emitter.h"

namespace mf::lowering {

// It holds unless arithmetic wraps around. So it may size a tensor, but no kernel may rely on it.
struct Interval {
  double lowest = -kInfinity;
  double highest = kInfinity;
};

Interval hull(Interval a, Interval b);
// For a function of two integers.
Interval interval_of(Function function, Interval a, Interval b);
// The integers that a type holds exactly.
Interval interval_of(ElementType type);

// One interval for all the elements of an integer tensor, from the nodes that make it.
class Intervals {
 public:
  explicit Intervals(Emitter& g) : g_(g) {}

  Interval of(ValueId id, int depth = 0);

 private:
  Interval of_result(const Node& node, int depth);

  Emitter& g_;
  std::map<ValueId, Interval> found_;
};

// How far back an analysis follows a graph. It recurses, and a file decides how long a chain is.
constexpr int kDeepestTrace = 64;

}  // namespace mf::lowering

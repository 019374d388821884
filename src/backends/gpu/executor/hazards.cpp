#include "backends/gpu/executor/hazards.h"

#include <algorithm>

namespace mf::gpu {

// A step conflicts with itself, so none is ever listed twice.
Hazards::Hazards(const Plan& plan) : plan_(plan) { unfinished_.reserve(plan.steps.size()); }

bool Hazards::share_memory(int value, int other) const {
  return value == other || plan_.values[value].allocation.overlaps(plan_.values[other].allocation);
}

bool Hazards::disturbs(const Step& writer, const Step& other) const {
  const auto is_touched = [&](int written) {
    return share_memory(written, other.output) ||
           std::ranges::any_of(other.inputs, [&](int input) { return share_memory(written, input); });
  };
  return is_touched(writer.output) || std::ranges::any_of(writer.inputs, [&](int input) {
           return plan_.values[input].state == StateRole::kNext && is_touched(input);
         });
}

bool Hazards::needs_barrier(int step) {
  // One barrier among this many launches costs nothing, and keeps a wide graph from costing its square.
  constexpr size_t kMostUnfinished = 256;
  const Step& next = plan_.steps[step];
  const bool conflicts =
      unfinished_.size() >= kMostUnfinished || std::ranges::any_of(unfinished_, [&](int earlier) {
        return disturbs(plan_.steps[earlier], next) || disturbs(next, plan_.steps[earlier]);
      });
  if (conflicts) note_barrier();
  unfinished_.push_back(step);
  return conflicts;
}

}  // namespace mf::gpu

#include "runtime/recorder.h"

#include <algorithm>

#include "compiler/cost.h"

namespace mf {

Load load_of(const Scheduler& scheduler, const Tile& tile, std::span<const Launch> launches) {
  const Plan& plan = scheduler.plan();
  Load load{.launches = static_cast<int>(launches.size())};
  for (const Launch& launch : launches) load.cost += estimated_cost(plan, launch);
  // The estimate has a launch read all of its input wherever the output is dense.
  if (plan.values[plan.steps[plan.segments[tile.segment].end() - 1].output].kind == ValueKind::kDense)
    load.cost *=
        static_cast<double>(tile.rect.area()) / static_cast<double>(scheduler.extent_of(tile.segment).area());
  return load;
}

}  // namespace mf

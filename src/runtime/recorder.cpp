#include "runtime/recorder.h"

#include "plan/cost.h"

namespace mf {

Conversion exposure_conversion(int value, Image image) {
  image.extent = {1, 1};
  return {.value = value, .shape = {image.extent}, .image = std::move(image), .must_be_positive = true};
}

Load load_of(const Plan& plan, const Tile& tile, std::span<const Launch> launches) {
  Load load{.launches = static_cast<int>(launches.size())};
  for (const Launch& launch : launches) load.effort += estimated_effort(plan, launch);
  // The estimate has a launch read all of its input wherever the output is dense.
  const PlanValue& result = plan.values[plan.steps[plan.stages[tile.stage].end() - 1].output];
  if (result.kind == ValueKind::kDense)
    load.effort *= static_cast<double>(tile.rect.area()) / static_cast<double>(result.extent.area());
  return load;
}

}  // namespace mf

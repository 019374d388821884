#include "runtime/recorder.h"

#include <algorithm>

#include "compiler/cost.h"

namespace mf {

int exposure_step(const Plan& plan) {
  const auto is_exposure = [](const Step& step) {
    return std::holds_alternative<op::Exposure>(step.operation);
  };
  return static_cast<int>(std::ranges::find_if(plan.steps, is_exposure) - plan.steps.begin());
}

Conversion exposure_conversion(const Plan& plan, Image image) {
  const int value = plan.steps[exposure_step(plan)].output;
  image.extent = {1, 1};
  return {.value = value, .shape = {image.extent}, .image = std::move(image), .must_be_positive = true};
}

Load load_of(const Scheduler& scheduler, const Tile& tile, std::span<const Launch> launches) {
  const Plan& plan = scheduler.plan();
  Load load{.launches = static_cast<int>(launches.size())};
  for (const Launch& launch : launches) load.effort += estimated_effort(plan, launch);
  // The estimate has a launch read all of its input wherever the output is dense.
  if (plan.values[plan.steps[plan.stages[tile.stage].end() - 1].output].kind == ValueKind::kDense)
    load.effort *=
        static_cast<double>(tile.rect.area()) / static_cast<double>(scheduler.extent_of(tile.stage).area());
  return load;
}

}  // namespace mf

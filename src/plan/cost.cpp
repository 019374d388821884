#include "plan/cost.h"

#include "base/arithmetic.h"
#include "plan/regions.h"

namespace mf {
namespace {

double pixel_bytes(const Plan& plan, const PlanValue& value) {
  if (value.is_bound_image()) return 3 * sizeof(float);
  if (value.kind != ValueKind::kFeatures) return static_cast<double>(value.channels * sizeof(float));
  return static_cast<double>(round_up(value.channels, plan.target.channel_block) *
                             size_of(plan.target.feature_type));
}

}  // namespace

double written_flops(const Plan& plan, const Launch& launch) {
  const auto* conv = std::get_if<ConvStep>(&plan.steps[launch.step].operation);
  if (conv == nullptr) return 0;
  return 2.0 * static_cast<double>(conv->weights.size()) *
         static_cast<double>(evaluated_region(plan.steps[launch.step], launch.region).area());
}

double moved_bytes(const Plan& plan, const Launch& launch) {
  const Step& step = plan.steps[launch.step];
  const PlanValue& output = plan.values[step.output];
  double bytes = static_cast<double>(launch.region.area()) * pixel_bytes(plan, output);
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const PlanValue& value = plan.values[step.inputs[input]];
    Rect read = launch.inputs.at(input).window;
    if (output.kind != ValueKind::kDense) {
      // Beside an image output, another image is only the source of an alpha that may not be there.
      if (value.kind == ValueKind::kImage && output.kind == ValueKind::kImage) continue;
      read = intersection(read, input_region(step, static_cast<int>(input), launch.region));
    }
    bytes += static_cast<double>(read.area()) * pixel_bytes(plan, value);
  }
  return bytes;
}

double estimated_effort(const Plan& plan, const Launch& launch) {
  // Between a CPU's ratio of arithmetic to bandwidth and a GPU's; a progress bar needs no better.
  constexpr double kFlopsPerByte = 50;
  return written_flops(plan, launch) + kFlopsPerByte * moved_bytes(plan, launch);
}

}  // namespace mf

#include "compiler/conv_passes.h"

#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf {
namespace {

void count_poolings(Plan& plan) {
  // The Winograd kernel makes 32 channels at a time.
  constexpr int kLeastWinogradChannels = 16;
  std::vector<int> poolings(plan.values.size());
  for (Step& step : plan.steps) {
    if (step.inputs.empty() || plan.values[step.inputs[0]].kind != ValueKind::kBlocked) continue;
    const int level = poolings[step.inputs[0]] - (upsamples(step) ? 1 : 0);
    poolings[step.output] = level + evaluated_region(step, {0, 0, 1, 1}).width() / 2;
    auto* conv = std::get_if<ConvStep>(&step.operation);
    if (conv == nullptr) continue;
    conv->poolings = std::max(level, 0);
    conv->has_winograd_rows = conv->poolings < plan.target.winograd_levels && !conv->epilogue &&
                              conv->output_channels >= kLeastWinogradChannels;
  }
}

// A leader's halo is computed twice, which pays only where it has so few inputs that it waits for memory.
bool may_lead(const ConvStep& leader, const ConvStep& follower, const Target& target) {
  const int block = target.channel_block;
  return !leader.leader && !leader.pool && leader.coarse_channels == 0 && leader.fine_channels <= block &&
         leader.output_channels % block == 0 && follower.coarse_channels == 0 && !follower.epilogue &&
         std::max(leader.output_channels, follower.output_channels) <= target.most_led_channels;
}

void fuse_leaders(Plan& plan) {
  std::vector<int> readers(plan.values.size());
  for (const Step& step : plan.steps) {
    for (const int input : step.inputs) ++readers[input];
  }
  std::vector<Step> steps;
  for (Step& step : plan.steps) {
    auto* follower = std::get_if<ConvStep>(&step.operation);
    auto* leader = steps.empty() ? nullptr : std::get_if<ConvStep>(&steps.back().operation);
    if (follower != nullptr && leader != nullptr && step.inputs[0] == steps.back().output &&
        readers[step.inputs[0]] == 1 && may_lead(*leader, *follower, plan.target)) {
      follower->leader = std::make_shared<const ConvStep>(std::move(*leader));
      step.inputs[0] = steps.back().inputs[0];
      step.name = steps.back().name + "+" + step.name;
      steps.pop_back();
    }
    steps.push_back(std::move(step));
  }
  plan.steps = std::move(steps);
}

bool reads_as_fine_source(const Step& step, size_t input) {
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  return conv != nullptr && !conv->epilogue && (input > 0 || conv->coarse_channels == 0);
}

void narrow_values(Plan& plan) {
  for (const Step& step : plan.steps) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (!reads_as_fine_source(step, input)) plan.values[step.inputs[input]].narrow_channels = 0;
    }
    const auto* image = std::get_if<op::Image>(&step.operation);
    PlanValue& value = plan.values[step.output];
    const int channels = round_up(value.channels, 2);
    // A row of three taps must fill fewer than three blocks.
    if (image != nullptr && (*image)->traits().may_write_narrow &&
        3 * channels <= 2 * plan.target.channel_block)
      value.narrow_channels = channels;
  }
}

}  // namespace

void shape_convolutions(Plan& plan) {
  count_poolings(plan);
  fuse_leaders(plan);
  if (plan.target.reads_narrow) narrow_values(plan);
}

}  // namespace mf

#include "compiler/fusion.h"

#include "compiler/regions.h"

#include <algorithm>

#include "compiler/steps.h"

namespace mf {
namespace {

using Resample = RemapStep::Resample;

std::vector<Step*> find_producers(Plan& plan) {
  std::vector<Step*> producers(plan.values.size());
  for (Step& step : plan.steps) producers[step.output] = &step;
  return producers;
}

bool is_remap(const Step* step, size_t inputs, Resample resample, bool relu = false) {
  const auto* remap = step != nullptr ? std::get_if<RemapStep>(&step->operation) : nullptr;
  return remap != nullptr && step->inputs.size() == inputs && remap->resample == resample &&
         remap->relu == relu;
}

void move_input_channels_to_front(ConvStep& conv, int count) {
  constexpr int kTaps = 9;
  const auto row = static_cast<ptrdiff_t>(conv.weights.size()) / conv.output_channels;
  for (auto start = conv.weights.begin(); start != conv.weights.end(); start += row) {
    std::rotate(start, start + row - count * kTaps, start + row);
  }
}

void absorb_upsampling(Plan& plan) {
  const std::vector<Step*> producers = find_producers(plan);
  for (Step& step : plan.steps) {
    auto* conv = std::get_if<ConvStep>(&step.operation);
    if (conv == nullptr) continue;
    const Step* source = producers[step.inputs[0]];
    std::vector<int> parts = is_remap(source, 2, Resample::kNone) ? source->inputs : step.inputs;
    const auto upsampled = std::ranges::find_if(
        parts, [&](int part) { return is_remap(producers[part], 1, Resample::kUpsample); });
    if (upsampled == parts.end()) continue;
    conv->coarse_channels = plan.values[*upsampled].channels;
    conv->fine_channels -= conv->coarse_channels;
    *upsampled = producers[*upsampled]->inputs[0];
    if (upsampled != parts.begin()) {
      move_input_channels_to_front(*conv, conv->coarse_channels);
      std::swap(parts[0], parts[1]);
    }
    step.inputs = parts;
  }
}

// Whether `conv` now does the work of `follower` too.
bool absorb_follower(ConvStep& conv, const Step& follower, const Target& target) {
  if (is_remap(&follower, 1, Resample::kNone, true)) {
    conv.relu = true;  // It commutes with a pooling that was absorbed first.
    return true;
  }
  if (conv.coarse_channels > 0 || conv.pool) return false;
  if (is_remap(&follower, 1, Resample::kPool)) {
    conv.pool = true;
    return true;
  }
  const auto* image = std::get_if<op::Image>(&follower.operation);
  if (image == nullptr || !(*image)->traits().may_be_epilogue || !target.fuses_epilogues) return false;
  conv.epilogue = *image;
  return true;
}

void absorb_followers(Plan& plan) {
  const std::vector<std::vector<int>> readers = find_readers(plan);
  std::vector<int> producers(plan.values.size(), -1);
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    Step& follower = plan.steps[index];
    producers[follower.output] = static_cast<int>(index);
    const int between = follower.inputs[0];
    if (producers[between] < 0 || readers[between].size() != 1) continue;
    Step& step = plan.steps[producers[between]];
    auto* conv = std::get_if<ConvStep>(&step.operation);
    if (conv == nullptr || !absorb_follower(*conv, follower, plan.target)) continue;
    // The fused step takes the follower's position, where all its inputs are ready; the old one is dead.
    step.inputs.insert(step.inputs.end(), follower.inputs.begin() + 1, follower.inputs.end());
    std::swap(step.name, follower.name);
    std::swap(step.operation, follower.operation);
    std::swap(step.inputs, follower.inputs);
  }
}

}  // namespace

void fuse_convolutions(Plan& plan) {
  absorb_upsampling(plan);
  remove_dead_steps(plan);
  absorb_followers(plan);
  remove_dead_steps(plan);
}

void repeat_packing(Plan& plan) {
  const auto is_repeated = [&](const Step& step) {
    return plan.values[step.output].kind == ValueKind::kBlocked &&
           (std::holds_alternative<op::Image>(step.operation) ||
            std::holds_alternative<PackStep>(step.operation));
  };
  const std::vector<Step*> producers = find_producers(plan);
  std::vector<Step> steps;
  for (Step& step : plan.steps) {
    if (is_repeated(step)) continue;
    for (int& input : step.inputs) {
      const Step* producer = producers[input];
      if (producer == nullptr || !is_repeated(*producer)) continue;
      plan.values.push_back(plan.values[input]);
      input = static_cast<int>(plan.values.size() - 1);
      steps.push_back({producer->name, producer->operation, producer->inputs, input});
    }
    steps.push_back(std::move(step));
  }
  plan.steps = std::move(steps);
}

void choose_winograd_rows(Plan& plan) {
  std::vector<int> poolings(plan.values.size());
  for (Step& step : plan.steps) {
    if (step.inputs.empty() || plan.values[step.inputs[0]].kind != ValueKind::kBlocked) continue;
    const int level = poolings[step.inputs[0]] - (upsamples(step) ? 1 : 0);
    poolings[step.output] = level + evaluated_region(step, {0, 0, 1, 1}).width() / 2;
    if (auto* conv = std::get_if<ConvStep>(&step.operation))
      conv->has_winograd_rows =
          level < plan.target.winograd_levels && !conv->has_unbounded_sources && !conv->epilogue;
  }
}

void remove_dead_steps(Plan& plan) {
  std::vector<bool> is_needed(plan.values.size());
  for (size_t id = 0; id < plan.values.size(); ++id) is_needed[id] = plan.values[id].binding >= 0;
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    if (!is_needed[step->output]) continue;
    for (const int input : step->inputs) is_needed[input] = true;
  }
  std::erase_if(plan.steps, [&](const Step& step) { return !is_needed[step.output]; });
}

}  // namespace mf

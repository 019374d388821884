#include "compiler/cost.h"

#include <numeric>

#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf {
namespace {

double pixel_bytes(const Plan& plan, const PlanValue& value) {
  if (value.is_bound_image()) return 3 * sizeof(float);
  if (value.kind != ValueKind::kBlocked) return static_cast<double>(value.channels * sizeof(float));
  const int block = value.narrow_channels != 0 ? value.narrow_channels : plan.target.channel_block;
  return static_cast<double>(round_up(value.channels, block) * size_of(plan.target.blocked_type));
}

double products_for_each_result(const TensorStep& step) {
  const auto taps = [](const work::Filter& filter) {
    return static_cast<double>(element_count(filter.weights->shape)) /
           static_cast<double>(filter.weights->shape[0]);
  };
  if (const auto* conv = std::get_if<work::Conv>(&step.work)) return taps(conv->filter);
  if (const auto* conv = std::get_if<work::QuantizedConv>(&step.work)) return taps(conv->filter);
  if (const auto* product = std::get_if<work::MatMul>(&step.work)) return static_cast<double>(product->depth);
  if (const auto* align = std::get_if<work::RoiAlign>(&step.work)) {
    constexpr int kUsualSamples = 4;
    const int samples = align->operation.samples != 0 ? align->operation.samples : kUsualSamples;
    return 4.0 * samples * samples;
  }
  if (std::holds_alternative<work::DeformedWindows>(step.work)) return 4;
  if (const auto* part = std::get_if<work::Recurrence>(&step.work))
    return static_cast<double>(part->operation.gates() * step.shape[3]) * part->count /
           static_cast<double>(step.shape[0]);
  const auto* attention = std::get_if<work::Attention>(&step.work);
  if (attention == nullptr) return 0;
  return static_cast<double>(attention->keys) *
         (1 + static_cast<double>(attention->depth) / static_cast<double>(step.shape.back()));
}

// An input counts whole, even where the step sees only a part of it.
double tensor_bytes(const Plan& plan, const Step& step, const TensorStep& tensors) {
  // Each step of a recurrence reads the weights again.
  if (const auto* part = std::get_if<work::Recurrence>(&tensors.work))
    return static_cast<double>(plan.values[step.inputs[1]].tensor_bytes()) * part->count;
  uint64_t bytes = element_count(tensors.shape) * size_of(tensors.output.type);
  for (auto input = step.inputs.begin(); input != step.inputs.end(); ++input) {
    if (std::find(step.inputs.begin(), input, *input) == input) bytes += plan.values[*input].tensor_bytes();
  }
  if (const auto* conv = std::get_if<work::Conv>(&tensors.work)) bytes += conv->filter.weights->bytes.size();
  if (const auto* conv = std::get_if<work::QuantizedConv>(&tensors.work))
    bytes += conv->filter.weights->bytes.size();
  return static_cast<double>(bytes);
}

// Several operators share a state, and each touches about half of it.
double whole_image_bytes(const Plan& plan, const Step& step) {
  const auto bytes = [&](int id) {
    const PlanValue& value = plan.values[id];
    if (value.kind == ValueKind::kImage)
      return static_cast<double>(value.extent.area()) * pixel_bytes(plan, value);
    return static_cast<double>(value.tensor_bytes()) / (value.state != StateRole::kNone ? 2 : 1);
  };
  return std::transform_reduce(step.inputs.begin(), step.inputs.end(), bytes(step.output), std::plus(),
                               bytes);
}

}  // namespace

double written_flops(const Plan& plan, const Launch& launch) {
  if (const auto* tensors = std::get_if<TensorStep>(&plan.steps[launch.step].operation))
    return 2 * products_for_each_result(*tensors) * static_cast<double>(element_count(tensors->shape));
  const auto* conv = std::get_if<ConvStep>(&plan.steps[launch.step].operation);
  if (conv == nullptr) return 0;
  return 2.0 * static_cast<double>(conv->weights.size() + (conv->leader ? conv->leader->weights.size() : 0)) *
         static_cast<double>(evaluated_region(plan.steps[launch.step], launch.region).area());
}

double moved_bytes(const Plan& plan, const Launch& launch) {
  const Step& step = plan.steps[launch.step];
  const PlanValue& output = plan.values[step.output];
  if (const auto* tensors = std::get_if<TensorStep>(&step.operation))
    return tensor_bytes(plan, step, *tensors);
  if (runs_whole(step.operation)) return whole_image_bytes(plan, step);
  if (std::holds_alternative<PackStep>(step.operation) ||
      std::holds_alternative<UnpackStep>(step.operation)) {
    const PlanValue& blocked = output.kind == ValueKind::kBlocked ? output : plan.values[step.inputs[0]];
    return 2 * static_cast<double>(launch.region.area()) * pixel_bytes(plan, blocked);
  }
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

double estimated_cost(const Plan& plan, const Launch& launch) {
  // Between a CPU's ratio of arithmetic to bandwidth and a GPU's. Slices are calibrated by measured times.
  constexpr double kFlopsPerByte = 50;
  return written_flops(plan, launch) + kFlopsPerByte * moved_bytes(plan, launch);
}

}  // namespace mf

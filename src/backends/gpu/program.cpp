#include "backends/gpu/program.h"

#include <algorithm>

#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/image_kernel.h"
#include "backends/gpu/tensor/launches.h"
#include "backends/gpu/tensor/tensor_kernels.h"
#include "base/arithmetic.h"
#include "base/only_unets.h"
#include "compiler/regions.h"

namespace mf::gpu {
namespace {

// Each has a variant that compiles sooner, with the same constants and workgroups.
constexpr std::string_view kWithStarters[] = {"cell_luminance", "exposure", "encode_f16", "encode_f32"};

class KernelChooser : KernelContext {
 public:
  KernelChooser(const KernelContext& context, const DeviceCaps& caps) : KernelContext(context), caps_(caps) {}

  StepKernel operator()(const ConvStep& conv) const {
    StepKernel result = choose_conv(conv);
    result.kernel.constants[kBlockQuads] = block_quads();
    if (result.reach.height + ceil_div(result.reach.width, plan.target.row_alignment) >
        plan.target.overrun_rows) {
      fail(Fault::kInternal, "its tile would read past the rows that are kept spare");
    }
    if (conv.epilogue) (*conv.epilogue)->specialize(result.kernel);
    return result;
  }

  StepKernel operator()(const TensorStep& tensors) const {
    const auto choose = [&]<class Work>(const Work& work) -> StepKernel {
      if constexpr (kOnlyUnets && !std::is_same_v<Work, work::Map>) {
        fail(Fault::kUnsupported, "this build of Midframe has no kernel for it");
      } else {
        return kernel_for(tensors, work, caps_);
      }
    };
    return std::visit(choose, tensors.work);
  }

  StepKernel operator()(const PackStep& pack) const {
    StepKernel result = blocked_kernel("pack");
    describe_tensor(result, pack.tensor, kFirstInputSlot, plan.values[step.output]);
    result.grid.depth = output_quads() / block_quads();
    return result;
  }

  StepKernel operator()(const UnpackStep& unpack) const {
    StepKernel result = blocked_kernel("unpack");
    describe_tensor(result, unpack.tensor, kOutputSlot, plan.values[step.inputs[0]]);
    result.grid.depth = ceil_div(result.channel_counts[0], kQuad);
    return result;
  }

  StepKernel operator()(const RemapStep& remap) const {
    StepKernel result = blocked_kernel("remap");
    result.kernel.meets_non_finite = true;
    auto& constants = result.kernel.constants;
    result.channel_counts[0] = plan.values[step.inputs[0]].channels;
    result.channel_counts[1] = step.inputs.size() > 1 ? plan.values[step.inputs[1]].channels : 0;
    constants[kRelu] = remap.relu ? 1 : 0;
    constants[kPool] = remap.resample == RemapStep::Resample::kPool ? 1 : 0;
    constants[kUpsample] = remap.resample == RemapStep::Resample::kUpsample ? 1 : 0;
    result.grid.depth = output_quads();
    // Its threads count output pixels, not the four times as many that a pooling evaluates.
    if (constants[kPool] != 0) result.grid.tile = {2 * result.grid.tile.width, 2 * result.grid.tile.height};
    return result;
  }

  StepKernel operator()(const op::Image& image) const {
    StepKernel result;
    image->choose_kernel(*this, result);
    if (caps_.uses_starters && std::ranges::count(kWithStarters, result.kernel.code) != 0)
      result.kernel.code.insert(0, "starter_");
    return result;
  }

 private:
  [[nodiscard]] StepKernel choose_conv(const ConvStep& conv) const {
    if (caps_.uses_starters && !conv.has_unbounded_sources) return starter_conv(conv, precision());
    if (precision() != ElementType::kFloat16 || !caps_.has_matrices()) {
      return conv.has_winograd_rows ? winograd_conv(conv, precision())
                                    : portable_conv(conv, precision(), caps_.has_few_registers);
    }
    // The last layer's rounding would reach the image whole.
    const bool sums_in_halves = plan.allows_half_sums && caps_.prefers_half_sums && !conv.epilogue;
    if (!kOnlyUnets && caps_.matrices) {
      const int fine_source = conv.coarse_channels > 0 ? step.inputs.back() : step.inputs[0];
      return matrix_conv(conv, *caps_.matrices, plan.values[fine_source].narrow_channels, sums_in_halves);
    }
    StandardShape shape = caps_.standard_halves.value_or(StandardShape{});
    if (sums_in_halves) shape.kind = StandardShape::Kind::kHalfSums;
    return standard_conv(conv, shape);
  }

  static void describe_tensor(StepKernel& kernel, const Operand& tensor, int slot, const PlanValue& blocked) {
    const Shape shape{blocked.channels, blocked.extent.height, blocked.extent.width};
    kernel.kernel.constants[id::kFormats] =
        format_bits(slot, tensor.type, alignment_of(tensor, shape, 0) >= kQuad);
    kernel.kernel.meets_non_finite = true;
    kernel.channel_counts[0] = blocked.channels;
  }

  const DeviceCaps& caps_;
};

void check_size(const Plan& plan, const std::string& subject, uint64_t bytes) {
  if (bytes > plan.target.max_value_bytes)
    fail(Fault::kUnsupported, subject, bytes, " bytes, but the device can bind at most ",
         plan.target.max_value_bytes);
}

// Refuses what no format could fit, before anything is compiled or allocated for it.
void check_images(const Plan& plan) {
  for (const PlanValue& value : plan.values) {
    const uint64_t least = value.extent.area() * size_of(ElementType::kFloat16);
    if (value.kind == ValueKind::kImage && least > plan.target.max_value_bytes) {
      fail(Fault::kUnsupported, "an image of ", value.extent.width, "x", value.extent.height,
           " takes at least ", least, " bytes, but the device can bind at most ",
           plan.target.max_value_bytes);
    }
  }
}

}  // namespace

int KernelContext::output_quads() const {
  return round_up(plan.values[step.output].channels, plan.target.channel_block) / kQuad;
}

StepKernel KernelContext::blocked_kernel(const std::string& name) const {
  StepKernel result{.kernel = {name + suffix_of(precision())}, .label = name + suffix_of(precision())};
  result.kernel.constants[kBlockQuads] = block_quads();
  result.grid.has_border_row = plan.values[step.output].kind == ValueKind::kBlocked;
  return result;
}

Program make_program(const Plan& plan, const DeviceCaps& caps) {
  check_images(plan);
  Program program;
  for (const PlanValue& value : plan.values) {
    if (value.constant || value.kind == ValueKind::kTensor)
      check_size(plan, text("the tensor '", value.name, "' takes "), value.tensor_bytes());
    if (value.constant) program.weight_bytes += round_up(value.tensor_bytes(), plan.target.value_alignment);
  }
  for (const Step& step : plan.steps) {
    program.steps.push_back(naming_failures(
        step.name, [&] { return std::visit(KernelChooser({plan, step}, caps), step.operation); }));
    const uint64_t bytes = program.steps.back().stored_bytes();
    check_size(plan, step.name + ": its weights take ", bytes);
    program.weight_bytes += round_up(bytes, plan.target.value_alignment);
  }
  program.repair_bytes = sizeof(uint32_t) * (1 + ceil_div(plan.repair_extent.area(), 32));
  return program;
}

std::vector<Allocation> allocate_weights(std::span<const uint64_t> sizes, const Target& target) {
  std::vector<Allocation> allocations;
  Allocation next{.buffer = 0};
  for (const uint64_t bytes : sizes) {
    next.bytes = round_up(bytes, target.value_alignment);
    if (next.offset != 0 && next.offset + next.bytes > target.max_buffer_bytes)
      next = {next.buffer + 1, 0, next.bytes};
    allocations.push_back(next);
    next.offset += next.bytes;
  }
  return allocations;
}

std::array<uint32_t, 3> workgroups(const Plan& plan, const Program& program, const Launch& launch) {
  if (const auto& whole = program.steps[launch.step].whole) return whole->groups;
  return program.steps[launch.step].grid.groups(evaluated_region(plan.steps[launch.step], launch.region));
}

double executed_flops(const Plan& plan, const Program& program, const Launch& launch) {
  const StepKernel& step = program.steps[launch.step];
  if (step.whole) return step.whole->flops;
  const Rect evaluated = evaluated_region(plan.steps[launch.step], launch.region);
  return step.flops_a_tile * ceil_div(evaluated.width(), step.grid.tile.width) *
         ceil_div(evaluated.height(), step.grid.tile.height);
}

}  // namespace mf::gpu

#include "backends/gpu/program.h"

#include <algorithm>

#include "backends/gpu/conv_kernels.h"
#include "backends/gpu/nss_stages.h"
#include "backends/gpu/tensor/launches.h"
#include "backends/gpu/tensor/tensor_kernels.h"
#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf::gpu {
namespace {

// As kernels/transfer.slang reads it.
int32_t transfer_bits(const Transfer& transfer, bool is_scaled, bool is_alpha, bool is_desaturated) {
  return static_cast<int32_t>(transfer.curve) | (transfer.is_hdr ? 4 : 0) | (transfer.is_signed ? 8 : 0) |
         (is_scaled ? 16 : 0) | (is_alpha ? 32 : 0) | (is_desaturated ? 64 : 0);
}

class KernelChooser {
 public:
  KernelChooser(const Plan& plan, const Step& step, const Abilities& abilities)
      : plan_(plan), step_(step), abilities_(abilities) {}

  StepKernel operator()(const ConvStep& conv) const {
    StepKernel result = abilities_.uses_matrices(precision()) ? matrix_conv(conv, *abilities_.matrices)
                                                              : portable_conv(conv, precision());
    result.kernel.constants[kBlockQuads] = block_quads();
    if (result.reach.height + ceil_div(result.reach.width, plan_.target.row_alignment) >
        plan_.target.overrun_rows) {
      fail(Fault::kInternal, "its tile would read past the rows that are kept spare");
    }
    if (conv.decode) set_decode(result.kernel, *conv.decode);
    return result;
  }

  StepKernel operator()(const TensorStep& step) const {
    return std::visit([&](const auto& work) { return kernel_for(step, work, abilities_); }, step.work);
  }

  StepKernel operator()(const PackStep& pack) const {
    StepKernel result = feature_kernel("pack");
    describe_tensor(result, pack.tensor, kFirstInputSlot, plan_.values[step_.output]);
    result.grid.depth = output_quads() / block_quads();
    return result;
  }

  StepKernel operator()(const UnpackStep& unpack) const {
    StepKernel result = feature_kernel("unpack");
    describe_tensor(result, unpack.tensor, kOutputSlot, plan_.values[step_.inputs[0]]);
    result.grid.depth = ceil_div(result.channel_counts[0], kQuad);
    return result;
  }

  StepKernel operator()(const RemapStep& remap) const {
    StepKernel result = feature_kernel("remap");
    result.kernel.meets_non_finite = true;
    auto& constants = result.kernel.constants;
    result.channel_counts[0] = plan_.values[step_.inputs[0]].channels;
    result.channel_counts[1] = step_.inputs.size() > 1 ? plan_.values[step_.inputs[1]].channels : 0;
    constants[kRelu] = remap.relu ? 1 : 0;
    constants[kPool] = remap.resample == RemapStep::Resample::kPool ? 1 : 0;
    constants[kUpsample] = remap.resample == RemapStep::Resample::kUpsample ? 1 : 0;
    result.grid.depth = output_quads();
    // Its threads count output pixels, not the four times as many that a pooling evaluates.
    if (constants[kPool] != 0) result.grid.tile = {2 * result.grid.tile.width, 2 * result.grid.tile.height};
    return result;
  }

  StepKernel operator()(const op::CellLuminance& cells) const {
    StepKernel result{.kernel = {"cell_luminance"}, .label = "cell_luminance", .grid = {.tile = {1, 1}}};
    result.kernel.constants[kRepairs] = cells.repair ? 1 : 0;
    result.kernel.constants[kMeasuresGamut] = cells.measures_gamut ? 1 : 0;
    return result;
  }

  StepKernel operator()(const op::Exposure& exposure) const {
    StepKernel result{.kernel = {"exposure"}, .label = "exposure"};
    result.kernel.constants[kMeasuresGamut] = exposure.measures_gamut ? 1 : 0;
    return result;
  }

  StepKernel operator()(const op::Encode& encode) const {
    StepKernel result = feature_kernel("encode");
    auto& constants = result.kernel.constants;
    for (const op::Encode::Source& source : encode.sources) {
      constants[kTransfers] |=
          transfer_bits(source.transfer, source.is_scaled, source.reads_alpha, source.is_desaturated)
          << (8 * constants[kImageCount]++);
    }
    constants[kRepairs] = encode.repair ? 1 : 0;
    result.channel_counts[2] = output_quads();
    return result;
  }

  StepKernel operator()(const op::Decode& decode) const {
    StepKernel result = feature_kernel("decode");
    set_decode(result.kernel, decode);
    return result;
  }

  StepKernel operator()(const op::NssPrepare& stage) const { return nss_kernel(stage); }
  StepKernel operator()(const op::NssResolve& stage) const { return nss_kernel(stage); }

 private:
  [[nodiscard]] ElementType precision() const { return plan_.target.feature_type; }
  [[nodiscard]] int output_quads() const {
    return round_up(plan_.values[step_.output].channels, plan_.target.channel_block) / kQuad;
  }
  [[nodiscard]] int block_quads() const { return plan_.target.channel_block / kQuad; }

  [[nodiscard]] StepKernel feature_kernel(const std::string& name) const {
    StepKernel result{.kernel = {name + suffix_of(precision())}, .label = name + suffix_of(precision())};
    result.kernel.constants[kBlockQuads] = block_quads();
    result.grid.has_border_row = plan_.values[step_.output].kind == ValueKind::kFeatures;
    return result;
  }

  static void describe_tensor(StepKernel& kernel, const Operand& tensor, int slot,
                              const PlanValue& features) {
    const Shape shape{features.channels, features.extent.height, features.extent.width};
    kernel.kernel.constants[id::kFormats] =
        format_bits(slot, tensor.type, alignment_of(tensor, shape, 0) >= kQuad);
    kernel.kernel.meets_non_finite = true;
    kernel.channel_counts[0] = features.channels;
  }

  static void set_decode(Kernel& kernel, const op::Decode& decode) {
    kernel.constants[kDecodeTransfer] =
        transfer_bits(decode.transfer, decode.is_scaled, decode.is_alpha, decode.is_desaturated);
    kernel.constants[kAlphaChannel] = decode.alpha_channel;
  }

  const Plan& plan_;
  const Step& step_;
  const Abilities& abilities_;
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

Program make_program(const Plan& plan, const Abilities& abilities) {
  check_images(plan);
  Program program;
  for (const PlanValue& value : plan.values) {
    if (value.constant || value.kind == ValueKind::kTensor)
      check_size(plan, text("the tensor '", value.name, "' takes "), value.tensor_bytes());
    if (value.constant) program.weight_bytes += round_up(value.tensor_bytes(), plan.target.value_alignment);
  }
  for (const Step& step : plan.steps) {
    program.steps.push_back(naming_failures(
        step.name, [&] { return std::visit(KernelChooser(plan, step, abilities), step.operation); }));
    const uint64_t bytes = program.steps.back().stored_bytes();
    check_size(plan, step.name + ": its weights take ", bytes);
    program.weight_bytes += round_up(bytes, plan.target.value_alignment);
  }
  program.repair_bytes = sizeof(uint32_t) * (1 + ceil_div(plan.repair_extent.area(), 32));
  return program;
}

std::vector<Place> place_weights(std::span<const uint64_t> sizes, const Target& target) {
  std::vector<Place> places;
  Place next{.buffer = 0};
  for (const uint64_t bytes : sizes) {
    next.bytes = round_up(bytes, target.value_alignment);
    if (next.offset != 0 && next.offset + next.bytes > target.max_buffer_bytes)
      next = {next.buffer + 1, 0, next.bytes};
    places.push_back(next);
    next.offset += next.bytes;
  }
  return places;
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

#include "gpu/program.h"

#include "base/arithmetic.h"
#include "gpu/conv_kernels.h"
#include "plan/regions.h"

namespace mf::gpu {
namespace {

// As kernels/transfer.slang reads it.
int32_t transfer_bits(const Transfer& transfer, bool is_scaled, bool reads_alpha = false) {
  return static_cast<int32_t>(transfer.curve) | (transfer.is_hdr ? 4 : 0) | (transfer.is_signed ? 8 : 0) |
         (is_scaled ? 16 : 0) | (reads_alpha ? 32 : 0);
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

  template <class Other>
  StepKernel operator()(const Other& /*operation*/) const {
    fail(Fault::kUnsupported, "there is no kernel for it");
  }

  StepKernel operator()(const RemapStep& remap) const {
    StepKernel result = feature_kernel("remap");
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
    return result;
  }

  StepKernel operator()(const op::Exposure& /*exposure*/) const {
    return {.kernel = {"exposure"}, .label = "exposure"};
  }

  StepKernel operator()(const op::Encode& encode) const {
    StepKernel result = feature_kernel("encode");
    auto& constants = result.kernel.constants;
    for (const op::Encode::Source& source : encode.sources) {
      constants[kTransfers] |= transfer_bits(source.transfer, source.is_scaled, source.reads_alpha)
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

  static void set_decode(Kernel& kernel, const op::Decode& decode) {
    kernel.constants[kDecodeTransfer] = transfer_bits(decode.transfer, decode.is_scaled);
    kernel.constants[kAlphaChannel] = decode.alpha_channel;
  }

  const Plan& plan_;
  const Step& step_;
  const Abilities& abilities_;
};

}  // namespace

Program make_program(const Plan& plan, const Abilities& abilities) {
  Program program;
  for (const Step& step : plan.steps) {
    program.steps.push_back(naming_failures(
        step.name, [&] { return std::visit(KernelChooser(plan, step, abilities), step.operation); }));
    const size_t bytes = program.steps.back().weights.size();
    if (bytes > plan.target.max_value_bytes) {
      fail(Fault::kUnsupported, step.name, ": its weights take ", bytes,
           " bytes, but the device can bind at most ", plan.target.max_value_bytes);
    }
    program.weight_offsets.push_back(program.weight_bytes);
    program.weight_bytes += round_up<uint64_t>(bytes, plan.target.value_alignment);
  }
  program.repair_bytes = sizeof(uint32_t) * (1 + ceil_div(plan.repair_extent.area(), 32));
  return program;
}

std::array<uint32_t, 3> workgroups(const Plan& plan, const Program& program, const Launch& launch) {
  return program.steps[launch.step].grid.groups(evaluated_region(plan.steps[launch.step], launch.region));
}

double executed_flops(const Plan& plan, const Program& program, const Launch& launch) {
  const StepKernel& step = program.steps[launch.step];
  const Rect evaluated = evaluated_region(plan.steps[launch.step], launch.region);
  return step.flops_a_tile * ceil_div(evaluated.width(), step.grid.tile.width) *
         ceil_div(evaluated.height(), step.grid.tile.height);
}

}  // namespace mf::gpu

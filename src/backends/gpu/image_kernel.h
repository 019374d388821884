// What an image operator is told on a GPU; see ir/image_op.h.
#pragma once

#include "backends/gpu/parameters.h"

namespace mf::gpu {

struct KernelContext {
  const Plan& plan;
  const Step& step;

  [[nodiscard]] ElementType precision() const { return plan.target.blocked_type; }
  [[nodiscard]] int block_quads() const { return plan.target.channel_block / kQuad; }
  // With those that pad the last block.
  [[nodiscard]] int output_quads() const;
  // One that reads or writes the blocked layout, with a thread for each pixel. The precision ends its name.
  [[nodiscard]] StepKernel blocked_kernel(const std::string& name) const;
};

struct LaunchContext {
  const Plan& plan;
  const Step& step;
  std::span<const Binding> bindings;

  // These are for values that the job brings.
  [[nodiscard]] const Binding& input(size_t index) const {
    return bindings[plan.values[step.inputs[index]].binding];
  }
  [[nodiscard]] Parameters::Operand input_image(size_t index) const {
    return image_operand(input(index).image);
  }
  [[nodiscard]] Parameters::Operand output_image() const {
    return image_operand(bindings[plan.values[step.output].binding].image);
  }
};

}  // namespace mf::gpu

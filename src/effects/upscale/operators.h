// The operators on either side of Neural Super Sampling's network; see nss.h.
#pragma once

#include "effects/common/exposure.h"
#include "effects/upscale/nss.h"

namespace mf::op {

// Both take colour, motion, a third input, Exposure's result, the state, and the next state, of which each
// writes its part. A job brings an nss::Frame as the state's constants. Its images have that frame's size,
// which may be smaller than the graph's.

// With depth as the third -> the network's input, int8 [1, height, width, 12], -128 beyond the padded frame.
struct NssPrepare {
  ElementType history = ElementType::kFloat16;
  int height = 0;
  int width = 0;

  [[nodiscard]] static ImageTraits traits();
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
  [[nodiscard]] gpu::ParameterWords parameters(const gpu::LaunchContext& launch) const;
};

// With the network's outputs side by side as the third, int8 [1, any, network_width, 24] -> image.
struct NssResolve {
  ElementType history = ElementType::kFloat16;
  int height = 0;
  int width = 0;
  int network_width = 0;

  [[nodiscard]] static ImageTraits traits();
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
  [[nodiscard]] gpu::ParameterWords parameters(const gpu::LaunchContext& launch) const;
};

}  // namespace mf::op

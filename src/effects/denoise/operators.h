// The operators on either side of a denoising network. Each comment gives the inputs, then the output.
#pragma once

#include "effects/common/exposure.h"
#include "effects/denoise/transfer.h"

namespace mf::op {

// exposure, images... -> a blocked tensor with three channels an image, zero beyond the images up to the
// given size.
// With `repair`, it counts the position of each broken pixel once a job.
struct Encode {
  struct Source {
    Transfer transfer;
    bool is_scaled = false;
    bool reads_alpha = false;  // The fourth channel as grey, in place of the first three.
    bool is_desaturated = false;
    NormalEncoding encoding = NormalEncoding::kSigned;
  };
  std::vector<Source> sources;  // One to three.
  int height = 0;
  int width = 0;
  bool repair = true;
  int size_multiple = 1;  // To which a smaller image is padded.

  [[nodiscard]] ImageTraits traits() const {
    return {.name = "encode",
            .access = ImageTraits::Access::kPointwise,
            .marks_repairs = repair,
            .may_write_narrow = true};
  }
  [[nodiscard]] Value infer(const Operands& operands) const;
  [[nodiscard]] Extent extent_for(Extent images) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// blocked tensor with three channels, exposure, optional alpha image -> image, the tensor's top left part.
// When the output has four channels, the fourth is copied from the alpha image if that has channel
// `alpha_channel`, and is otherwise left untouched.
struct Decode {
  Transfer transfer;
  bool is_scaled = false;
  int alpha_channel = 3;
  int height = 0;
  int width = 0;
  int inner_channels = 3;  // Of the image, when it is not an output of the graph.
  bool is_desaturated = false;
  // The result is the alpha, filtered. It stays 0 or 1 wherever the alpha image is so over 3x3 pixels.
  bool is_alpha = false;
  bool overflows_halves = false;  // To infinity, except in a texture. Otherwise they stop at 65504.

  [[nodiscard]] ImageTraits traits() const {
    return {.name = "decode",
            .access = ImageTraits::Access::kPointwise,
            .may_be_epilogue = true,
            .inner_channels = inner_channels};
  }
  [[nodiscard]] Value infer(const Operands& operands) const;
  [[nodiscard]] int written_channels(int output, int last_input) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
  void specialize(gpu::Kernel& kernel) const;
};

}  // namespace mf::op

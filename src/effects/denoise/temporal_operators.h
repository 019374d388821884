// The stages of temporal denoising; see temporal.h. Each comment gives the inputs, then the output.
//
// Their tensors are words that they lay out for the size of the job's temporal::Frame, which may be smaller
// than `size`, and which comes as the constants of their second input. "Neighbours" are the frames that the
// links lead to, in the order of the links; a causal stage has one link, and takes the history in the place
// of each.
#pragma once

#include "effects/denoise/temporal.h"
#include "effects/denoise/transfer.h"
#include "ir/image_op.h"

namespace mf::op {

struct TemporalStage {
  Extent size;
  bool is_window = false;
  bool repair = true;

  [[nodiscard]] int links() const { return is_window ? temporal::kLinks : 1; }
  // One launch makes a whole tensor.
  [[nodiscard]] static Extent extent_for(Extent /*images*/) { return {1, 1}; }
  [[nodiscard]] static gpu::ParameterWords parameters(const gpu::LaunchContext& launch);
};

// denoised, noisy, motion, guess at the next motion, depth, exposure -> a frame up to its extras.
// Those are written only for a window or with alpha.
struct KeepFrame : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"keep_frame", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// denoised, noisy, any guides -> a frame's planes of residuals and guides.
struct KeepSamples : TemporalStage {
  NormalEncoding normal_encoding = NormalEncoding::kSigned;

  [[nodiscard]] static ImageTraits traits() { return {"keep_samples", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// frame, four neighbours -> CellSums for each link and cell.
struct Compare : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"compare", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// sums, a neighbour for its constants -> a Verdict for each link and cell.
struct Judge : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"judge", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// frame, four neighbours, verdicts -> the parts of AveragePart.
struct Accumulate : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"accumulate", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// the denoised average, Accumulate's blend -> a frame's plane of results.
struct KeepResult : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"keep_result", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

// frame, two neighbours, verdicts, and if causal the next history -> image.
// A window blends results, and a causal stage colours. A fourth channel gets the frame's alpha, or 1.
struct Blend : TemporalStage {
  [[nodiscard]] static ImageTraits traits() { return {"blend", ImageTraits::Access::kWhole}; }
  [[nodiscard]] Value infer(const Operands& operands) const;
  void run(cpu::LaunchContext& launch) const;
  void choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const;
};

}  // namespace mf::op

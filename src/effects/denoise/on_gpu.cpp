#include "backends/gpu/image_kernel.h"
#include "effects/denoise/operators.h"

namespace mf::op {
namespace {

// As in kernels/.
enum DenoiseConstant { kDecodeTransfer = 1, kAlphaChannel, kImageCount, kTransfers, kRepairs };

// As kernels/transfer.slang reads it.
int32_t transfer_bits(const Transfer& transfer, bool is_scaled, bool is_alpha, bool is_desaturated) {
  return static_cast<int32_t>(transfer.curve) | (transfer.is_hdr ? 4 : 0) | (transfer.is_signed ? 8 : 0) |
         (is_scaled ? 16 : 0) | (is_alpha ? 32 : 0) | (is_desaturated ? 64 : 0);
}

}  // namespace

void Encode::choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const {
  kernel = context.blocked_kernel("encode");
  auto& constants = kernel.kernel.constants;
  for (const Source& source : sources) {
    constants[kTransfers] |=
        transfer_bits(source.transfer, source.is_scaled, source.reads_alpha, source.is_desaturated)
        << (8 * constants[kImageCount]++);
  }
  constants[kRepairs] = repair ? 1 : 0;
  kernel.channel_counts[2] = context.output_quads();
}

void Decode::choose_kernel(const gpu::KernelContext& context, gpu::StepKernel& kernel) const {
  kernel = context.blocked_kernel("decode");
  specialize(kernel.kernel);
}

void Decode::specialize(gpu::Kernel& kernel) const {
  kernel.constants[kDecodeTransfer] = transfer_bits(transfer, is_scaled, is_alpha, is_desaturated);
  kernel.constants[kAlphaChannel] = alpha_channel;
}

}  // namespace mf::op

#include "backends/gpu/target.h"

#include <algorithm>

#include "backends/gpu/kernel.h"
#include "backends/gpu/tensor/tensor_kernels.h"

namespace mf::gpu {

Target make_target(const DeviceCaps& caps, ElementType precision) {
  constexpr int kCacheLineBytes = 128;
  // Kernels count bytes in 32 bits, some of them signed.
  constexpr uint64_t kAddressableBytes = (uint64_t{1} << 31) - 1;
  // Each launch costs about 8 microseconds of ramping up and down. At this size a 1080p frame needs two
  // sub-tiles at most; at half of it, it takes a third less memory and 13% more time.
  constexpr uint64_t kSubtileBytes = 140'000'000;
  // The tallest tile is 16 rows of a source, and on the narrowest window its width counts as a few more.
  constexpr int kOverrunRows = 32;

  const bool uses_matrices = caps.has_matrices() && precision == ElementType::kFloat16;
  int block = kQuad;
  if (uses_matrices && caps.standard_halves) block = caps.standard_halves->depth;
  if (uses_matrices && caps.matrices) block = caps.matrices->shape.block;
  Target target{.blocked_type = precision,
                .channel_block = block,
                .row_alignment = kCacheLineBytes / (block * static_cast<int>(size_of(precision))),
                .has_border = true,
                .overrun_rows = kOverrunRows,
                .value_alignment = 256,  // The most that Vulkan or WebGPU may ask of a binding's offset.
                .max_buffer_bytes = caps.max_buffer_bytes,
                .max_value_bytes = std::min(caps.max_binding_bytes, kAddressableBytes),
                .may_read_and_write_one_buffer = caps.may_read_and_write_one_buffer,
                .subtile_bytes = kSubtileBytes,
                .subtile_granule = 16,
                .sorted_span = kSortedSpan,
                .splits_recurrences = true,
                .fuses_epilogues = !caps.uses_starters};
  if (!uses_matrices) {
    // Whole Winograd tiles widen a tile's margin by three rows a layer, which doubles with each pooling.
    if (!caps.has_few_registers && !caps.uses_starters) target.winograd_levels = 3;
    // A lone convolution gains less in the blocked layout than packing and unpacking cost.
    target.least_partition_convs = 2;
    return target;
  }
  // On smaller maps, the two launches that pack and unpack cost more than the kernel on blocked tensors
  // gains.
  if (block > 8) target.least_blocked_pixels = 16384;
  if (!caps.matrices) return target;
  target.reads_narrow = true;
  // Where a lane has more sums, the two convolutions' would not fit its registers.
  if (caps.matrices->lane_sums() <= 4 && !caps.is_short_of_shared_memory)
    target.most_led_channels = 2 * block;
  // With more, lavapipe compiles the kernel for minutes.
  if (caps.matrices->is_software()) target.most_led_channels = block;
  return target;
}

}  // namespace mf::gpu

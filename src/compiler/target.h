// What the planner knows of a device.
#pragma once

#include <cstdint>
#include <limits>

#include "ir/tensor.h"

namespace mf {

struct Target {
  // Blocked tensors are stored as [channels / channel_block][row][column][channel_block].
  ElementType blocked_type = ElementType::kFloat32;
  int channel_block = 16;
  // A row's length in pixels is padded to a multiple of this.
  int row_alignment = 1;
  // A ring of zeros around each window, which the window's producer writes. Kernels then load with no
  // bounds checks, and may run this many rows past the end for results that they throw away.
  bool has_border = false;
  int overrun_rows = 0;

  // Every value starts at a multiple of this many bytes.
  uint64_t value_alignment = 256;
  uint64_t max_buffer_bytes = std::numeric_limits<uint64_t>::max();
  // The largest value that a kernel can bind.
  uint64_t max_value_bytes = std::numeric_limits<uint64_t>::max();
  // False where one step may not read and write the same buffer, even at disjoint offsets.
  bool may_read_and_write_one_buffer = true;

  // A value larger than this that only the next step reads is produced and consumed a sub-tile at a time,
  // and never exists whole. A CPU sets it to fit its cache; a GPU to bound its memory.
  uint64_t subtile_bytes = std::numeric_limits<uint64_t>::max();
  // A sub-tile's side, with its halo, is a multiple of this many pixels: the kernels' own tile size.
  int subtile_granule = 16;
  // A 3x3 convolution runs in the blocked layout if it has this many pixels and pairs of channels.
  int64_t least_blocked_pixels = 512;
  int64_t least_blocked_weights = 96;
  // A partition with fewer convolutions is not worth packing and unpacking, and stays strided.
  int least_partition_convs = 1;
  // The convolution of floats can read its source through work::Filter::picks.
  bool convolves_picks = false;
  // When not 0, a power of two: one launch sorts runs of this many elements, and further ones merge them.
  int sorted_span = 0;
  // A recurrence takes several launches, where one would be too long or would leave most cores idle.
  bool splits_recurrences = false;
  // Make blocked data from an image or a tensor once for each reader, rather than keep it between them.
  bool repeats_packing = false;
  // The convolution kernel can end in an image operator.
  bool fuses_epilogues = false;
  // Convolutions after fewer poolings than this get ConvStep::has_winograd_rows.
  int winograd_levels = 0;
  // When not 0, a convolution may have a ConvStep::leader, if neither makes more channels than this.
  int most_led_channels = 0;
  // Convolutions read a fine source that has PlanValue::narrow_channels.
  bool reads_narrow = false;
};

}  // namespace mf

// What the portable and the matrix convolution have in common.
//
// With a coarse source the outputs are computed by phase: the four parities of (x, y) each have their own
// weights, in which the 3x3 taps on the upsampled tensor are summed into 2x2 taps on the coarse one.
import launch;

[vk::constant_id(10)]
const int kRelu = 0;
[vk::constant_id(11)]
const int kPool = 0;
[vk::constant_id(12)]
const int kUpsample = 0;
// Both are 0 unless ConvStep::has_unbounded_sources. The channels that pad the last block must then be
// cleared, because their weights of 0 turn an infinity into NaN.
[vk::constant_id(35)]
const int kKeepsNan = 0;
[vk::constant_id(36)]
const int kSpareChannels = 0;

int coarse_blocks() { return launch.channel_counts.x; }
int fine_blocks() { return launch.channel_counts.y; }
int output_blocks() { return launch.channel_counts.z; }

// How far apart the outputs are that share weights.
int output_step() { return kUpsample != 0 ? 2 : 1; }
int phase_count() { return kUpsample != 0 ? 4 : 1; }
int taps_times_blocks() { return 4 * coarse_blocks() + 9 * fine_blocks(); }

// The pixels at which the convolution is evaluated, before any pooling.
int4 evaluated_region() { return launch.region << kPool; }

// `index` counts outputs of one phase from the region's corner.
int2 output_position(int2 index, int phase) {
  return evaluated_region().xy + index * output_step() + int2(phase & 1, phase >> 1);
}

// Where the first tap falls for an output.
int2 coarse_corner(int2 position) { return (position - 1) >> 1; }
int2 fine_corner(int2 position) { return position - 1; }

// How many tiles lie across the region, for tiles of this many outputs of one phase.
int tiles_across(int width) {
  const int span = width * output_step();
  return (evaluated_region().z - evaluated_region().x + span - 1) / span;
}

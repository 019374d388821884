// A convolution as a product: a row is an output pixel, a column an output channel of one group, and the
// depth runs over the taps and, within each, the group's input channels. backends/gpu/tensor/conv_launch.h is
// the host's side.
import elements;

struct Parameters {
  int rows;
  int columns;
  int channels;
  uint workgroups;
  int2 size;         // Of the output, x then y.
  int2 source_size;  // After any upsampling.
  // The weights' range holds a record for each column, any tables, and from this byte on the weights. The 16
  // bytes before those hold what lies outside the source.
  int weights_start;
  int tables_start;
  int2 limits;  // An activation's two parameters, or the lowest and highest quantised result.
  // Each is an offset, then the strides of images, rows and pixels.
  int4 output;
  int4 source;
  int4 residual;
  uint4 addresses[2];
};
#include "declare_launch.slang"

[[vk::binding(1)]]
ByteAddressBuffer source;
[[vk::binding(7)]]
ByteAddressBuffer weights;

[vk::constant_id(12)]
const int kHeight = 1;
[vk::constant_id(13)]
const int kWidth = 1;
[vk::constant_id(14)]
const int kStrideY = 1;
[vk::constant_id(15)]
const int kStrideX = 1;
[vk::constant_id(16)]
const int kDilationY = 1;
[vk::constant_id(17)]
const int kDilationX = 1;
[vk::constant_id(18)]
const int kPadTop = 0;
[vk::constant_id(19)]
const int kPadLeft = 0;
[vk::constant_id(20)]
const int kHasPadding = 0;
[vk::constant_id(21)]
const int kUpsamples = 0;
// Whether a row's place is its number times the pixel stride, in the output and the residual, and in the
// source.
[vk::constant_id(22)]
const int kWritesInOrder = 0;
[vk::constant_id(23)]
const int kReadsInOrder = 0;

// x, y and the image.
int3 pixel_of(int row) {
  const uint line = uint(row) / uint(launch.size.x);
  const uint image = line / uint(launch.size.y);
  return { row - int(line) * launch.size.x, int(line) - int(image) * launch.size.y, int(image) };
}

int place_of(int4 layout, int3 pixel) {
  return layout.x + pixel.z * layout.y + pixel.y * layout.z + pixel.x * layout.w;
}

int place_of_row(int4 layout, int row) {
  return kWritesInOrder != 0 ? layout.x + row * layout.w : place_of(layout, pixel_of(row));
}

// The source's pixels for one output pixel.
struct Row {
  int2 corner;
  int first;  // The corner's place, or with upsampling the image's.
};

Row window_at(int3 pixel, int first_channel) {
  const int2 corner = pixel.xy * int2(kStrideX, kStrideY) - int2(kPadLeft, kPadTop);
  return { corner,
           place_of(launch.source, int3(kUpsamples != 0 ? int2(0) : corner, pixel.z)) + first_channel };
}

// A row past the last is the last.
Row locate_row(int group, int row) {
  row = min(row, launch.rows - 1);
  if (kReadsInOrder != 0)
    return { int2(0), launch.source.x + row * launch.source.w + group * launch.channels };
  return window_at(pixel_of(row), group * launch.channels);
}

struct Tap {
  int2 offset;
  int channel;

  bool is_inside(Row row) {
    return (kHasPadding == 0) | all(uint2(row.corner + offset) < uint2(launch.source_size));
  }
  int place(Row row) {
    const int2 moved = kUpsamples != 0 ? (row.corner + offset) >> 1 : offset;
    return row.first + (moved.y * launch.source.z + moved.x * launch.source.w + channel);
  }
};

// Each tap's channels are cut into `pieces` pieces of `length`.
Tap tap_at(int piece, int pieces, int length) {
  const uint tap = kHeight * kWidth == 1 ? 0 : uint(piece) / uint(pieces);
  return { int2(uint2(tap % uint(kWidth), tap / uint(kWidth))) * int2(kDilationX, kDilationY),
           (piece - int(tap) * pieces) * length };
}

int column_quads() { return (launch.columns + 3) / 4; }

// A group's columns are padded to whole quads. A quad past the last is the last.
int record_of(int group, int quad) { return group * column_quads() + min(quad, column_quads() - 1); }

[vk::constant_id(3)]
const int kHasRaggedColumns = 0;

Run columns_at(int place, int group, int quad) {
  const int column = 4 * min(quad, column_quads() - 1);
  return { place + group * launch.columns + column, 1,
           kHasRaggedColumns != 0 ? min(4, launch.columns - column) : 4 };
}

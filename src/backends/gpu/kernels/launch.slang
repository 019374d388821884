// What every kernel is told about its launch. backends/gpu/parameters.h is the host's side of this.
//
// Binding 0 is the output, 1 to 6 the step's inputs, and 7 its weights or, if it has none, the repair map.

struct Parameters {
  int4 region;  // x0, y0, x1, y1
  // Blocked tensors and dense values: a Window.
  // Images: offset, pixel stride and row stride in units of two bytes, then channels + 8 if half.
  // Textures: the corner's x and y, nothing, then the same + 16, + 32 for floats of 11 and 10 bits,
  // and + 64 for bytes.
  // Tensors: the offset, then the strides of channels, rows and columns.
  // For a convolution with a leader, input 1 is the rectangle of the source's window.
  int4 output;
  int4 inputs[4];
  int2 image_size;
  float requested_scale;
  int border_sides;  // Where the region reaches its window's edge: bits for left, top, right, bottom.
  // Of the first source, the second and the output. As parameters rather than constants, they let a whole
  // network share a few pipelines.
  int3 channel_counts;
  int flipped_rows;  // When not 0, the rows of workgroups, which then run from the bottom up.
};

#include "declare_launch.slang"

// The part of a blocked tensor that is in memory, in pixels. It has a border of zeros.
struct Window {
  int origin;  // Where pixel (0, 0) would be; the sums wrap around.
  int row_pitch;
  int plane_pitch;

  int pixel(int2 position) { return origin + position.y * row_pitch + position.x; }
};

Window output_window() { return { launch.output.x, launch.output.y, launch.output.z }; }
Window input_window(int index) {
  return { launch.inputs[index].x, launch.inputs[index].y, launch.inputs[index].z };
}

bool is_in_region(int2 position) { return all(position < launch.region.zw); }

// A kernel that writes blocked tensors gets one more row of workgroups, numbered -1, to clear the border.
int group_row(uint index) {
  return launch.flipped_rows != 0 && index != 0 ? launch.flipped_rows - int(index) : int(index) - 1;
}

// The border pixels beside the region are numbered along the top, the bottom, the left and the right.
int border_length() {
  return 2 * (launch.region.z - launch.region.x + launch.region.w - launch.region.y) + 4;
}

// False where the pixel is inside the window, and so another launch's to write.
bool border_pixel(int index, out int2 position) {
  const int4 region = launch.region;
  const int width = region.z - region.x + 2;
  const int down = index - 2 * width;
  position = down < 0 ? int2(region.x - 1 + (index >> 1), (index & 1) != 0 ? region.w : region.y - 1)
                      : int2((index & 1) != 0 ? region.z : region.x - 1, region.y + (down >> 1));
  const int beyond = int(position.x < region.x) | int(position.y < region.y) << 1 |
                     int(position.x >= region.z) << 2 | int(position.y >= region.w) << 3;
  return (beyond & launch.border_sides) != 0;
}

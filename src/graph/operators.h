// The operators of a Graph. Each comment gives the inputs, then the output.
// Feature tensors are [1, channels, height, width]; images are [height, width], with their channel
// count, type and strides known only when a plan runs.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "graph/transfer.h"

namespace mf::op {

// features, weights [out, in, height, width], bias [out] -> features. Outside the input is zero.
struct Conv {
  std::array<int, 2> stride{1, 1};     // y, x
  std::array<int, 2> dilation{1, 1};   // y, x
  std::array<int, 4> pad{0, 0, 0, 0};  // top, left, bottom, right
};

// features -> features
struct Relu {};

// features -> features: the maximum of each disjoint 2x2 block; an odd last row or column is dropped.
struct MaxPool {};

// features -> features: each pixel repeated 2x2.
struct Upsample {};

// features... -> features, stacked along the channels.
struct Concat {};

// The image stages read an image as three channels: (a) as (a, a, a) and (a, b) as (a, b, b). With
// `repair`, a pixel with a NaN or an infinity among those reads as the mean of the sound pixels in its
// 3x3 neighbourhood, or 0 if there are none, and its position is counted once a run.

// image, requested scale -> dense [rows, columns]: each exposure cell's mean luminance, with components
// clamped to [0, FLT_MAX] and NaN as 0. Cell i of n starts at pixel floor(i * extent / n). When a scale is
// requested (not 0) nothing reads the result, and kernels skip the work.
struct CellLuminance {
  bool repair = true;
};

// cell luminances, requested scale -> dense [1]: the requested scale unless it is 0. Otherwise middle grey
// over the geometric mean of the cells brighter than kDarkestCell, or 1 if there are none.
struct Exposure {};

// scale, images... -> features with three channels an image, zero beyond the images up to the given size.
struct Encode {
  struct Source {
    Transfer transfer;
    bool is_scaled = false;
    bool reads_alpha = false;  // The fourth channel as grey, in place of the first three.
  };
  std::vector<Source> sources;  // One to three.
  int height = 0;
  int width = 0;
  bool repair = true;
};

// features with three channels, scale, optional alpha image -> image, the top left part of the features.
// When the output has four channels, the fourth is copied from the alpha image if that has channel
// `alpha_channel`, and is otherwise left untouched.
struct Decode {
  Transfer transfer;
  bool is_scaled = false;
  int alpha_channel = 3;
  int height = 0;
  int width = 0;
  int inner_channels = 3;  // Of the image, when it is not an output of the graph.
};

using Operator = std::variant<Conv, Relu, MaxPool, Upsample, Concat, CellLuminance, Exposure, Encode, Decode>;

}  // namespace mf::op

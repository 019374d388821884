// The operators of a Graph. Each comment gives the inputs, then the output.
// Feature maps are tensors of [batch, channels, height, width]. Images are [height, width], with their
// channel count, type and strides known only when a plan runs. Axes are never negative.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "ir/function.h"
#include "ir/tensor.h"

namespace mf {
class ImageOp;
}

namespace mf::op {

// ---- Views: tensor -> the same elements, seen another way. They seldom cost a copy. ----

struct Reshape {
  Shape shape;

  bool operator==(const Reshape&) const = default;
};

// Axis i of the result is axis order[i] of the input.
struct Transpose {
  std::vector<int> order;

  bool operator==(const Transpose&) const = default;
};

// Along one axis, `count` elements: start, start + step, and so on. The step may be negative.
struct Slice {
  int axis = 0;
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;

  bool operator==(const Slice&) const = default;
};

// Broadcasts to exactly this shape.
struct Expand {
  Shape shape;

  bool operator==(const Expand&) const = default;
};

// `axis` becomes the positions at which a whole window fits, and a new last axis runs over the window.
struct Windows {
  int axis = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
};

// ---- Element by element ----

// arity(function) tensors, broadcast together -> tensor. All have one type, but for Where's bool.
struct Elementwise {
  Function function = Function::kIdentity;
  float a = 0;
  float b = 0;

  bool operator==(const Elementwise&) const = default;
};

constexpr Elementwise kRelu{Function::kClip, 0, kInfinity};

// tensor -> tensor. A float becomes an integer towards zero, stopping at the type's limits, with NaN as
// 0. Integers wrap around. Whatever is not 0 is true.
struct Cast {
  ElementType type = ElementType::kFloat32;

  bool operator==(const Cast&) const = default;
};

// ---- Moving elements ----

// tensors... -> tensor
struct Concat {
  int axis = 1;
};

// data, indices of any integer type -> tensor. The indices' axes take the place of `axis`; or, with
// `per_element`, the result has the indices' shape and only its coordinate on `axis` is looked up.
// A negative index counts from the end, and one that is still out of range gives 0.
struct Gather {
  int axis = 0;
  bool per_element = false;
};

// tensor -> tensor. Along one or two axes, each position of the result combines a few of the input's.
// This is resizing, pooling, padding, and gathering with constant indices.
struct Resample {
  // kPick has one tap, and is the only kind for int32 and int64. kSum takes only floats.
  enum class Combine { kPick, kSum, kMax };
  struct Axis {
    int axis = 0;
    int taps = 1;
    // [position][tap]. A position whose first index is kFill gives `fill`, whatever the other axis says.
    // One that needs fewer taps repeats an index, in a sum with shares of its weight.
    std::vector<int32_t> indices;
    std::vector<float> weights;  // Only for kSum. With two axes, their weights multiply.

    [[nodiscard]] int64_t positions() const { return std::ssize(indices) / taps; }
    bool operator==(const Axis&) const = default;
  };
  static constexpr int32_t kFill = -1;

  Combine combine = Combine::kPick;
  std::vector<Axis> axes;  // In rising order.
  double fill = 0;

  bool operator==(const Resample&) const = default;
};

// The two resamplings of feature maps that U-Nets use. Pooling drops an odd last row or column.
Resample upsample_2x2(const Shape& input);
Resample max_pool_2x2(const Shape& input);

// ---- Sums. Those of floats are fp32 or better, whatever the tensors' type. ----

// feature maps, constant weights [out, in / groups, height, width], constant bias [out] -> feature maps.
// Outside the input is zero.
struct Conv {
  std::array<int, 2> stride{1, 1};     // y, x
  std::array<int, 2> dilation{1, 1};   // y, x
  std::array<int, 4> pad{0, 0, 0, 0};  // top, left, bottom, right
  int groups = 1;

  bool operator==(const Conv&) const = default;
};

// How the int32 sums of a quantised convolution become 8-bit: scaled, offset by `zero`, and clamped.
struct Rescale {
  ElementType type = ElementType::kInt8;
  // One for each output channel. Either as in ONNX:  round_to_even(float(sum) * scale),  in fp32...
  std::vector<float> scales;
  // ...or, where those are empty, as in TOSA:  (sum * multiplier + 2^(shift - 1)) >> shift,  in 64 bits.
  // Multipliers are not negative, and shifts are 2 to 62.
  std::vector<int32_t> multipliers;
  std::vector<int32_t> shifts;
  bool rounds_twice = false;  // Where shift > 31, also adds 2^30 with the sum's sign before shifting.
  std::vector<int32_t> zeros;
  // Within the type's range.
  int32_t lowest = -128;
  int32_t highest = 127;
};

// As Conv, for 8-bit feature maps and weights and an int32 bias. It sums the products of
// (input - input_zero) and (weight - weight_zeros[out]) exactly, and gives int32 unless it rescales.
struct QuantizedConv {
  Conv geometry;
  int32_t input_zero = 0;
  std::vector<int32_t> weight_zeros;
  std::optional<Rescale> rescale;
};

// floats [..., M, K], floats [..., K, N] -> [..., M, N]. The leading axes are broadcast.
struct MatMul {};

// queries [..., L, D], keys [..., S, D], values [..., S, E], optional bias -> [..., L, E]:
// softmax(scale * queries keys^T + bias) values. The leading axes are broadcast, and the bias to
// [..., L, S]. A query whose scores or whose biases are all minus infinity gives each value the weight 0.
struct Attention {
  // So low that adding any ordinary score leaves it as it is.
  static constexpr float kMaskingBias = -1e30F;

  float scale = 1;
  // When not 0, there may be two biases, which are broadcast to [..., L, S / bias_run, bias_run].
  int64_t bias_run = 0;
  // There is one bias, and where it is below kMaskingBias it replaces the score, even one that is not finite.
  bool bias_masks = false;
  // A query whose softmax is NaN also gives each value the weight 0, as in PyTorch's exports.
  bool zeroes_nan = false;
};

// tensor, optional centre -> tensor in which each of `axes` has the extent 1. With nothing to reduce, the
// result is the kind's neutral element.
struct Reduce {
  // kSquares sums the squares of (element - centre), where the centre has the result's shape.
  // kArgMax takes one axis, and gives the first largest element's index as int64.
  enum class Kind { kSum, kSquares, kProduct, kMin, kMax, kArgMax };
  Kind kind = Kind::kSum;
  std::vector<int> axes;  // In rising order.
  float scale = 1;        // Multiplies a float result of kSum or kSquares, which makes a mean.

  bool operator==(const Reduce&) const = default;
};

// The function that combines two partial results, and where it starts, as a float that is then cast.
constexpr std::pair<Function, float> reduction_of(Reduce::Kind kind, ElementType type) {
  switch (kind) {
    case Reduce::Kind::kProduct: return {Function::kMul, 1};
    case Reduce::Kind::kMin: return {Function::kMin, kInfinity};
    case Reduce::Kind::kMax: return {Function::kMax, type == ElementType::kBool ? 0 : -kInfinity};
    default: return {Function::kAdd, 0};
  }
}

// floats -> floats. Each row along `axis` on its own, with no scale or bias.
struct Normalize {
  enum class Kind { kStandardize, kRootMeanSquare, kSoftmax, kLogSoftmax };
  Kind kind = Kind::kStandardize;
  int axis = 0;
  float epsilon = 0;  // Added to the variance, or to the mean square.
};

// ---- Choosing elements by their values ----

// tensor [rows, length] -> int32 [rows, k]: the positions of each row's k largest or smallest elements, in
// order. Of equal ones the earlier comes first, and a NaN is larger than any number.
struct TopK {
  int64_t k = 0;
  bool largest = true;

  bool operator==(const TopK&) const = default;
};

// int32 flags [blocks, length] of 0 or 1, their sums [blocks, 1] -> int64 [rank, most]. The flags are the
// elements of a tensor of `shape`, and then zeros. The result has the coordinates of the first `most` that
// are set, and then zeros.
struct NonZero {
  Shape shape;
  int64_t most = 0;

  bool operator==(const NonZero&) const = default;
};

// Non-maximum suppression: floats boxes [batch, boxes, 4], scores [batch, classes, boxes], limits [2] ->
// int32 [batch, classes, most]. A box is its lower corner and its upper one. The boxes that score above the
// second limit are taken in TopK's order. Each is kept unless its intersection over union with a kept one
// exceeds the first limit, in fp32. The result is 1 + the index of each, and then zeros.
struct Suppress {
  int64_t most = 0;
};

// int64 targets [count] -> int32 [extent]: 1 + the last position whose target is this element, or else 0.
// With a Gather, this scatters.
struct Invert {
  int64_t extent = 0;

  bool operator==(const Invert&) const = default;
};

// ---- Sampling between pixels, at places that are known only when a plan runs. ----

// feature maps, boxes [R, 4], integer images [R] -> [R, channels, height, width]. A box is (left, top, right,
// bottom). It is cut into bins, and each bin pools a grid of bilinear samples; see ir/box_samples.h. A box
// gives zeros if its image does not exist, or if a coordinate is NaN or beyond kMaxSampledExtent.
struct RoiAlign {
  static constexpr int kMaxSamples = 64;

  int height = 1;
  int width = 1;
  int samples = 0;  // Along each side of a bin. With 0, as many as the bin is long, rounded up.
  float scale = 1;  // From the boxes' units to pixels.
  // Pixels have their centres at the halves. Otherwise at whole numbers, and a box is at least a pixel wide.
  bool has_half_pixels = true;
  // Of each of a sample's four weighted terms, as in ONNX. Otherwise a bin is its samples' mean.
  bool takes_maximum = false;
};

// feature maps, offsets [batch, groups * taps * 2, y, x], optional mask [batch, groups * taps, y, x] ->
// [batch, y, x, taps, channels]: what a convolution would multiply by its weights, if each tap were moved by
// its offset (down, across) and scaled by its mask. Samples are bilinear, with zeros outside and at NaN.
struct DeformedWindows {
  Conv geometry;                  // Each of its groups of channels has offsets of its own.
  std::array<int, 2> size{1, 1};  // y, x

  [[nodiscard]] int taps() const { return size[0] * size[1]; }
};

// Up to here, fp32 can name every pixel.
constexpr int kMaxSampledExtent = 1 << 24;

// ---- Recurrent layers ----

// projections [steps, batch, directions, gates * hidden]: the inputs' part of each gate, with the bias,
// weights [directions, gates, panels, hidden, kPanel], in which the units are padded and cut into panels,
// first states [states, batch, directions, hidden], int32 lengths [batch],
// for some cells, vectors [directions, 3 or 1, hidden]
// -> fp32 [steps + states, batch, directions, hidden]: the output of each step, and then the last states.
// Gates are in ONNX's order. Outputs past a sequence's length are zero, as are an empty one's last states.
struct Recurrence {
  static constexpr int kPanel = 16;
  enum class Cell {
    kPlain,
    kLstm,              // Its second state is the cell's. The vectors are peepholes.
    kGru,               // Its vector is the candidate's recurrent bias, which is reset with the product.
    kGruResettingFirst  // The state is reset before the candidate's product. It has no vector.
  };

  Cell cell = Cell::kPlain;
  bool runs_back = false;                  // The last direction, from the end of each sequence.
  std::array<Elementwise, 3> activations;  // Of the gates, the candidate and an LSTM's output.
  float clip = kInfinity;                  // Of the first two activations' operands.
  bool couples_gates = false;              // An LSTM's forget gate is 1 less its input gate.

  [[nodiscard]] int gates() const { return cell == Cell::kPlain ? 1 : cell == Cell::kLstm ? 4 : 3; }
  [[nodiscard]] int states() const { return cell == Cell::kLstm ? 2 : 1; }
};

// An operator that an effect brings, between images and tensors; see ir/image_op.h.
struct Image {
  template <class Described>
    requires requires(const Described& described) { described.traits(); }
  Image(Described described);

  const ImageOp* operator->() const { return op.get(); }
  // Null if it is another operator.
  template <class Described>
  [[nodiscard]] const Described* as() const;

  std::shared_ptr<const ImageOp> op;
};

using Operator = std::variant<Reshape, Transpose, Slice, Expand, Windows, Elementwise, Cast, Concat, Gather,
                              Resample, Conv, QuantizedConv, MatMul, Attention, Reduce, Normalize, TopK,
                              NonZero, Suppress, Invert, RoiAlign, DeformedWindows, Recurrence, Image>;

template <class... Kinds>
bool is_one_of(const Operator& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}
inline bool is_view(const Operator& op) { return is_one_of<Reshape, Transpose, Slice, Expand, Windows>(op); }
inline bool is_elementwise(const Operator& op) { return is_one_of<Elementwise, Cast>(op); }

}  // namespace mf::op

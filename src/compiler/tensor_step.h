// A step on whole tensors, as plain data. Each launch of one does all of it.
//
// A step sees its tensors through strides, so views, layouts and broadcasts need no steps of their own.
// Nothing that a step sees is empty, and every index and offset fits in 31 bits. Float tensors are fp32 or
// fp16 in any mixture, and arithmetic on them is fp32.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/operators.h"

namespace mf {

// Element (i, j, ...) is number  offset + i * strides[0] + j * strides[1] + ...  of its value. An input's
// strides may be zero or negative. An output's are positive, and it may have gaps that other steps fill.
// An axis of extent 1 has whatever stride a kernel asks for.
struct Operand {
  ElementType type = ElementType::kFloat32;
  int64_t offset = 0;
  std::vector<int64_t> strides;

  bool operator==(const Operand&) const = default;
};

namespace work {

// Where nothing else is said, each operand has one stride for each axis of the step's shape. Those axes are
// then merged as far as they can be, and ordered by the output's strides, the smallest last.

// A short program on fp32, for each element. Inputs of any type are converted as by op::Cast, and so is the
// result. Registers are numbered: the inputs, then each instruction's result. The last is the output, so
// that with one input and no instructions this is a copy.
struct Map {
  static constexpr size_t kMaxInstructions = 16;
  // An operand that is the instruction's own parameter a. Only functions of two or three operands have it.
  static constexpr int kImmediate = -1;
  struct Instruction {
    op::Elementwise operation;
    std::array<int, 3> operands{};

    bool operator==(const Instruction&) const = default;
  };
  std::vector<Instruction> instructions;
};

// One function on integers or bools, exactly, in 64 bits. The result wraps around to the output's type;
// whatever is not 0 is true. kIdentity is a cast or a copy.
struct IntegerMap {
  Function function = Function::kIdentity;
};

// Inputs: data and indices. The output is the element of the data that lies `stride` times the index past
// the one that its own strides reach, or 0, as for op::Gather along an axis of `extent`. The data and the
// output have one type, or are both floats.
struct Gather {
  int64_t extent = 0;
  int64_t stride = 0;
};

// op::Resample, with its axes numbered as the step's. Along those, the input's strides count the
// positions that the tables name. The input and the output have one type, or are both floats.
struct Resample {
  op::Resample operation;
};

// The shape is the result's. The first input's strides go on over `extents`, the smallest last; the second
// input is the centre, if any. Integers and bools are reduced exactly, in 64 bits, and wrap around.
struct Reduce {
  op::Reduce::Kind kind = op::Reduce::Kind::kSum;
  Shape extents;
  float scale = 1;
};

// op::Normalize along the last axis, which has the stride 1 in the input and the output. Its result is then
// multiplied by `scale` and added to `bias`, which are both empty or both as long as a row.
struct Normalize {
  op::Normalize::Kind kind = op::Normalize::Kind::kStandardize;
  float epsilon = 0;
  std::vector<float> scale;
  std::vector<float> bias;
};

// What follows a sum of floats and its bias. The residual is the step's last input. Like the output, it has
// the stride 1 along the last axis.
struct Epilogue {
  enum class Residual { kNone, kBeforeActivation, kAfterActivation };
  // kIdentity, kClip, kLeakyRelu, kHardSigmoid, kHardSwish, kSigmoid, kSilu, kTanh, kGelu or kGeluTanh.
  op::Elementwise activation;
  Residual residual = Residual::kNone;
};

// Common to both convolutions. The shape is [batch, height, width, channels], and so are the strides of
// every operand. The channels' is 1, except in a source of three planes on the CPU. A product with constant
// weights is a 1x1 convolution.
struct Filter {
  op::Conv geometry;
  Shape source;  // [batch, height, width, channels] of the first input.
  // [out, height, width, in / groups]. For floats, the type is the one that they should be held in.
  std::shared_ptr<const Tensor> weights;
  // Where not empty, the geometry applies to these rows and columns of the source, as after a reflection or a
  // nearest resize. Only for a Target that convolves_picks.
  std::array<std::vector<int32_t>, 2> picks;
};

struct Conv {
  Filter filter;
  std::vector<float> bias;
  Epilogue epilogue;
};

// op::QuantizedConv, and then perhaps a table.
struct QuantizedConv {
  Filter filter;
  // The geometry applies to the source with each pixel repeated 2x2. Only with one group.
  bool upsamples = false;
  int32_t input_zero = 0;
  std::vector<int32_t> weight_zeros;
  std::vector<int32_t> bias;
  std::optional<op::Rescale> rescale;
  // Where these are not empty, the byte that channel c rescales to is replaced by
  // tables[table_of[c]][byte], which has the output's type.
  std::vector<std::array<uint8_t, 256>> tables;
  std::vector<int> table_of;
};

// The shape is [..., M, N]. The inputs' strides are for [..., M, depth] and [..., depth, N], and may be any.
// The output's last stride is 1.
struct MatMul {
  int64_t depth = 0;
  Epilogue epilogue;
};

// op::Attention, without ever holding all the scores. The shape is [..., L, E]. The inputs' strides are for
// [..., L, depth], [..., keys, depth] and [..., keys, E]; like the output's, the last is 1. Up to two more
// inputs are biases, which are both added. Theirs are for [..., L, keys / bias_run, bias_run], and may be
// any.
struct Attention {
  int64_t depth = 0;
  int64_t keys = 0;
  int64_t bias_run = 1;
  float scale = 1;
  bool bias_masks = false;
  bool zeroes_nan = false;
};

// op::RoiAlign. The shape is [boxes, height * width, channels]. The first input's strides are for `source`,
// and the last is 1. The boxes and their images have their own axes.
struct RoiAlign {
  op::RoiAlign operation;
  Shape source;  // [batch, height, width, channels]
};

// op::DeformedWindows. The first input is as for RoiAlign, and the others have their own axes. The output's
// last stride is 1.
struct DeformedWindows {
  op::DeformedWindows operation;
  Shape source;
};

// Some of op::Recurrence's steps. The states pass from one such work to the next in the output, of which the
// shape is the whole. The projections' last stride is 1. Every other operand of floats is row-major fp32,
// from the start of its value.
struct Recurrence {
  op::Recurrence operation;
  int first = 0;
  int count = 0;
};

// The rest choose elements by their values. Their axes are neither merged nor ordered.

// The shape is [rows, runs, kept], and the first input's strides are for [rows, length]. Each run is op::TopK
// of the next `span` elements of its row, so the last may be short. With a `merged_span`, the second input is
// the same for that span, of which kMergedRuns make one here. Only a Target with a sorted_span gets several.
struct TopK {
  static constexpr int kMergedRuns = 4;

  bool largest = true;
  int64_t length = 0;
  int64_t span = 0;
  int64_t merged_span = 0;
};

// op::NonZero, whose flags are [blocks, length].
struct NonZero {
  Shape extents;
  int64_t blocks = 0;
  int64_t length = 0;
};

// op::Suppress. For a Target with a sorted_span, a fourth input has each row of scores sorted by op::TopK.
struct Suppress {
  int64_t boxes = 0;
};

// op::Invert. The step before it has filled the output with zeros.
struct Invert {
  int64_t targets = 0;
};

}  // namespace work

struct TensorStep {
  std::variant<work::Map, work::IntegerMap, work::Gather, work::Resample, work::Reduce, work::Normalize,
               work::Conv, work::QuantizedConv, work::MatMul, work::Attention, work::TopK, work::NonZero,
               work::Suppress, work::Invert, work::RoiAlign, work::DeformedWindows, work::Recurrence>
      work;
  Shape shape;  // Of the output. It has 1 to kMaxRank axes.
  Operand output;
  std::vector<Operand> inputs;  // One for each of Step::inputs.
};

}  // namespace mf

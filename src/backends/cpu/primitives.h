// The vector loops that steps on tensors are made of. Each SIMD target has its own; the code in tensor/
// that arranges them is compiled once. Offsets, strides and pitches count elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/fetcher.h"
#include "compiler/tensor_step.h"

namespace mf::cpu {

// No target has longer vectors or wider panels. Scratch of floats has room for kMaxLanes more than it holds,
// so that only tensors need care at the end of a row.
constexpr int kMaxLanes = 16;
constexpr int kMaxPanelVectors = 4;
constexpr int kMaxPanelColumns = kMaxPanelVectors * kMaxLanes;

// A sparse product's panel is one to two panels wide. Its depth is whole vectors, up to this.
constexpr int kMaxSparseDepth = 64;

// Moves between planes and pixels of this many channels are fast.
constexpr int kColors = 3;

// A matrix within a tensor.
struct Rows {
  std::byte* data = nullptr;
  ElementType type = ElementType::kFloat32;
  int count = 1;
  int columns = 0;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 1;
  const int32_t* offsets = nullptr;  // Of the rows. Where set, it overrides row_stride.

  [[nodiscard]] ptrdiff_t offset(int row) const {
    return offsets != nullptr ? offsets[row] : row * row_stride;
  }
  [[nodiscard]] float* floats() const { return reinterpret_cast<float*>(data); }
  [[nodiscard]] int size() const { return count * columns; }
  [[nodiscard]] bool is_dense() const {
    return offsets == nullptr && (columns == 1 || column_stride == 1) &&
           (count == 1 || row_stride == columns);
  }
  [[nodiscard]] bool is_dense_floats() const { return type == ElementType::kFloat32 && is_dense(); }
  [[nodiscard]] Rows moved(ptrdiff_t elements) const {
    Rows rows = *this;
    rows.data += elements * static_cast<ptrdiff_t>(size_of(type));
    return rows;
  }
  [[nodiscard]] Rows part(int first, int rows_in_part) const {
    Rows rows = offsets != nullptr ? *this : moved(first * row_stride);
    if (offsets != nullptr) rows.offsets += first;
    rows.count = rows_in_part;
    return rows;
  }
};

inline Rows rows_in_scratch(float* data, int count, int columns, ptrdiff_t pitch) {
  return {
      .data = reinterpret_cast<std::byte*>(data), .count = count, .columns = columns, .row_stride = pitch};
}

constexpr bool is_register_activation(Function function) {
  return function == Function::kIdentity || function == Function::kClip || function == Function::kHardSwish;
}

// sums[row][column] = start[row][column] + the sum over k of  input[rows[row] + steps[k]] *
// weights[k][column]. The two tables make this a convolution as easily as a product of matrices with any
// strides. With no depth, it only finishes the sums in `start`.
struct Product {
  const std::byte* input = nullptr;
  const int32_t* rows = nullptr;
  const int32_t* steps = nullptr;
  int count = 0;
  int depth = 0;
  int columns = 0;
  // Rows of `weights` and `start` are aligned, and padded to whole vectors.
  const float* weights = nullptr;
  const float* start = nullptr;
  ptrdiff_t start_pitch = 0;  // 0 for a bias.
  Rows output;                // Like the residual, it is fp32 with the column stride 1.
  // For floats, with an activation that is_register_activation.
  work::Epilogue epilogue;
  Rows residual;
  // Where set, the caller will soon copy the output to these rows, so they are worth fetching.
  const Rows* destination = nullptr;
  // What the next product will need, to be fetched meanwhile.
  const std::byte* ahead = nullptr;
  ptrdiff_t ahead_bytes = 0;
  Fetcher* fetcher = nullptr;
  // For floats. Where set, the first vector of each row's sums is added to this one, before the epilogue.
  // Every column multiplies every input, so it is then finite only if all the inputs were.
  float* probe = nullptr;
};

// One line of a depthwise convolution's output, for a vector of channels or more. The filter is 3, 5 or 7
// taps wide, the stride is 1 or 2, and neither side has more than taps / 2 pixels of padding.
struct DepthwiseLine {
  static constexpr int kLeastWidth = 7;

  const float* input = nullptr;  // The first pixel of the first row that is not padding.
  ptrdiff_t row_stride = 0;
  ptrdiff_t input_stride = 0;
  int first_row = 0;  // Of the filter's rows that meet the source.
  int rows = 0;
  int source_width = 0;
  int taps = 0;
  int stride = 1;
  int pad = 0;  // Negative for a line that starts further right.
  // [vector][the bias, and then each tap][lane]. The last vector ends with the last channel.
  const float* weights = nullptr;
  ptrdiff_t weight_pitch = 0;
  op::Elementwise activation;  // One that is_register_activation.
  float* output = nullptr;
  ptrdiff_t output_stride = 0;
  int width = 0;
  int channels = 0;
};

// A 3x3 convolution in fewer products, a square tile of outputs at a time. A tile's inputs are transformed,
// multiplied by transformed weights at each of their positions, and transformed back.
enum class TileForm {
  kFloats,           // Winograd's F(4x4, 3x3).
  kShorts,           // The same on 16-bit integers, exactly.
  kUpsampledShorts,  // 2x2 outputs from 3x3 inputs that are each repeated 2x2.
};

constexpr int tile_side(TileForm form) { return form == TileForm::kUpsampledShorts ? 2 : 4; }
constexpr int patch_side(TileForm form) { return form == TileForm::kUpsampledShorts ? 3 : 6; }

// Integer weights cannot be divided, so kShorts first makes 9 * 64 times each sum, modulo 2^32. The 9 has an
// inverse there, but the 64 costs the sums six of their bits.
constexpr int kTileSumShift = 6;

// Tiles are multiplied up to this many at a time. The spare ones of a last group need room, and are ignored.
constexpr int kMaxTileGroup = 12;

// Tiles that are transformed and multiplied together. A word is a float or two shorts.
struct Tiles {
  TileForm form = TileForm::kFloats;
  int width = 0;  // Of the outputs that they cover.
  int count = 0;
  int depth = 0;              // In words.
  float* inputs = nullptr;    // [position][vector of the depth][tile][lane]
  ptrdiff_t input_pitch = 0;  // Of the positions.
  float* products = nullptr;  // [position][tile][column]
  ptrdiff_t product_pitch = 0;
  Fetcher* fetcher = nullptr;  // Is told of each tile at each position.
};

// Their inputs, with the padding. Whole vectors of each pixel are read.
struct TilePatch {
  const std::byte* data = nullptr;
  const int32_t* corners = nullptr;  // For each tile.
  ptrdiff_t row_pitch = 0;
  ptrdiff_t pixel_pitch = 0;
};

// Floats within 2^22 of this are whole numbers, and their bits count them. So adding it rounds to even and
// converts to an integer at once.
constexpr float kIntegerFloat = 0x1.8p23F;

// What makes a byte of this type unsigned, by addition or by exclusive or.
constexpr uint8_t unsigned_offset(ElementType type) { return type == ElementType::kInt8 ? 0x80 : 0; }

// The bias, and the part of op::Rescale, for one panel's columns, padded to whole vectors.
struct alignas(kMaxLanes * sizeof(float)) PanelRescale {
  int32_t bias[kMaxPanelColumns];
  float scales[kMaxPanelColumns];
  int32_t zeros[kMaxPanelColumns];
  int32_t multipliers[kMaxPanelColumns];
  int32_t shifts[kMaxPanelColumns];
  bool has_long_shifts;  // All are over 32.
};

// Rows of sums are rescaled this many at a time, so there must be room for a few more.
constexpr int kRescaledRows = 4;

// Replaces int32 sums by the output of a quantised convolution, with no gaps between the rows.
struct Rescaling {
  const op::Rescale* rescale = nullptr;  // Null for an int32 output.
  const PanelRescale* panel = nullptr;
  float* sums = nullptr;
  int count = 0;
  int width = 0;  // In whole vectors.
};

constexpr float neutral_element(op::Reduce::Kind kind) {
  return op::reduction_of(kind, ElementType::kFloat32).second;
}

// Combines each column of a matrix into its total.
struct ColumnReduction {
  op::Reduce::Kind kind = op::Reduce::Kind::kSum;
  const float* data = nullptr;
  int count = 0;
  int columns = 0;
  ptrdiff_t row_stride = 0;
  const float* centres = nullptr;
  float* totals = nullptr;
};

// Resamples a line of pixels, each `columns` floats long, from scratch.
struct LineResampling {
  const float* source = nullptr;
  const int32_t* indices = nullptr;  // [position][tap]
  const float* weights = nullptr;    // Null for a maximum.
  int positions = 0;
  int taps = 0;
  int columns = 0;
  float fill = 0;
  float* output = nullptr;
  ptrdiff_t output_stride = 0;
};

struct RowNormalization {
  op::Normalize::Kind kind = op::Normalize::Kind::kStandardize;
  float epsilon = 0;
  int length = 0;
  const float* scale = nullptr;  // Both or neither.
  const float* bias = nullptr;
};

// One block of keys in a softmax that is taken block by block. Each column belongs to one query.
struct SoftmaxBlock {
  float* scores = nullptr;  // [key][width]. They become weights, relative to the new maxima.
  int keys = 0;
  int width = 0;
  float* maxima = nullptr;  // Finite, so that a score of minus infinity has the weight 0.
  float* totals = nullptr;
  float* sums = nullptr;  // [sum_rows][width], of the blocks before. They follow the maxima.
  int sum_rows = 0;
};

// A row or a column of a feature map, and its weight.
struct WeightedLine {
  int32_t offset = 0;
  float weight = 0;
};

// Combines the pixels where rows and columns cross, each times both weights, into whole vectors of scratch.
struct PixelPooling {
  const std::byte* source = nullptr;
  ElementType type = ElementType::kFloat32;
  int channels = 0;
  std::span<const WeightedLine> rows;
  std::span<const WeightedLine> columns;
  bool takes_maximum = false;
  float start = 0;
  float* result = nullptr;
};

// One position of op::DeformedWindows. A point is a tap of a group. Whole vectors of the tables are read.
struct DeformedWindow {
  const std::byte* source = nullptr;
  ElementType type = ElementType::kFloat32;
  int channels = 0;              // Of a group.
  std::array<int, 2> extents{};  // y, x
  std::array<int, 2> strides{};
  std::array<float, 2> corner{};
  int points = 0;
  const float* taps = nullptr;      // [point][y, x], from the corner.
  const float* offsets = nullptr;   // Likewise, from the taps.
  const float* mask = nullptr;      // Or null.
  const int32_t* starts = nullptr;  // Of each point's channels in a pixel.
  const int32_t* places = nullptr;  // Of each point's channels in the result.
  const float* zeros = nullptr;     // As many as the channels.
  float* result = nullptr;
};

// Adds states times op::Recurrence's weights to rows of sums, which are aligned.
struct StateProduct {
  std::span<const float* const> states;
  int depth = 0;
  const float* weights = nullptr;  // [panel][depth][op::Recurrence::kPanel]
  int panels = 0;
  float* sums = nullptr;  // [state][panel][op::Recurrence::kPanel]
};

struct Primitives {
  int lanes;
  int panel_vectors;

  // Both convert as op::Cast does. A load may write the rest of each row's last vector, row after row.
  void (*load)(const Rows& from, float* to, ptrdiff_t pitch);
  void (*store)(const float* from, ptrdiff_t pitch, const Rows& to);
  // Copies rows with the column stride 1, combining each byte with `flip` by exclusive or.
  void (*copy_bytes)(const Rows& from, const Rows& to, uint8_t flip);
  // The same for bytes that become shorts, less `zero`.
  void (*widen_bytes)(const Rows& from, int16_t* to, ptrdiff_t pitch, int zero);
  // Each byte becomes its entry among 256. Bytes between those of a row may be rewritten as they are.
  void (*look_up)(const uint8_t* table, const Rows& from, const Rows& to);

  // Touches no more than `count` floats of each. A null operand stands for the operation's parameter a.
  void (*apply)(const op::Elementwise& operation, const float* x, const float* y, const float* z,
                float* result, int count);

  void (*multiply)(const Product& product);
  // For inputs of which many are zero, and finite weights. The steps must follow one another in the input.
  void (*multiply_sparse)(const Product& product);
  // For one vector of columns, whose products would each wait for a load. Steps 2i and 2i + 1 must be
  // neighbours in the input, and their weights are interleaved.
  void (*multiply_pairs)(const Product& product);
  // Each column has its own input: the one `column` further on. Whole vectors of them are read.
  void (*multiply_depthwise)(const Product& product);
  // For up to kColors columns, which would leave most lanes empty. The lanes run along the depth instead: an
  // input and a weight are a vector each. Nothing follows the sums, which are written as whole vectors.
  void (*multiply_narrow)(const Product& product);
  // An input and a weight are two shorts each. Sums are int32, in the room of floats.
  void (*multiply_shorts)(const Product& product);
  // The same for four unsigned bytes and four signed ones. Null where no instruction does that exactly.
  void (*multiply_bytes)(const Product& product);
  void (*rescale)(const Rescaling& job);
  void (*convolve_line)(const DepthwiseLine& line);

  void (*transform_tiles)(const Tiles& tiles, const TilePatch& patch);
  // `weights` is [position][depth][columns], and `columns` is whole vectors.
  void (*multiply_tiles)(const Tiles& tiles, const float* weights, int columns);
  // `sums` is [row][width][columns], with room for whole tiles. Only floats get the bias.
  void (*restore_tiles)(const Tiles& tiles, const float* bias, int columns, float* sums);

  void (*reduce_columns)(const ColumnReduction& job);
  float (*reduce_row)(op::Reduce::Kind kind, const float* row, int length, float centre);
  // Adds a weighted line to the totals, or without a weight takes their maximum.
  void (*blend_line)(const float* line, const float* weight, bool is_first, float* totals, int length);
  void (*resample_line)(const LineResampling& job);
  void (*normalize)(const RowNormalization& job, const float* row, float* result);
  void (*softmax_block)(const SoftmaxBlock& job);
  // Adds biases to whole vectors of scores, as for op::Attention::bias_masks.
  void (*mask_scores)(const float* biases, float* scores, int count);

  void (*pool_pixels)(const PixelPooling& job);
  void (*sample_window)(const DeformedWindow& job);
  void (*multiply_states)(const StateProduct& product);
};

}  // namespace mf::cpu

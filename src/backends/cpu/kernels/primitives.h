// This target's Primitives, which several files share between them so that they compile side by side.
#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

// moves.cpp
void load_rows(const Rows& from, float* to, ptrdiff_t pitch);
void store_rows(const float* from, ptrdiff_t pitch, const Rows& to);

// bytes.cpp
void copy_bytes(const Rows& from, const Rows& to, uint8_t flip);
void widen_bytes(const Rows& from, int16_t* to, ptrdiff_t pitch, int zero);
void look_up(const uint8_t* table, const Rows& from, const Rows& to);

// functions.cpp
void apply(const op::Elementwise& operation, const float* x, const float* y, const float* z, float* result,
           int count);

// float_products.cpp
void multiply(const Product& product);
void multiply_depthwise(const Product& product);
void multiply_narrow(const Product& product);
void multiply_pairs(const Product& product);

// sparse_products.cpp
void multiply_sparse(const Product& product);

// depthwise.cpp
void convolve_line(const DepthwiseLine& line);

// quantized.cpp
void multiply_shorts(const Product& product);
void multiply_shorts_with_vnni(const Product& product);
void multiply_bytes_with_vnni(const Product& product);
void rescale(const Rescaling& job);

// tiles.cpp
void transform_tiles(const Tiles& tiles, const TilePatch& patch);
void multiply_tiles(const Tiles& tiles, const float* weights, int columns);
void multiply_tiles_with_vnni(const Tiles& tiles, const float* weights, int columns);
void restore_tiles(const Tiles& tiles, const float* bias, int columns, float* sums);

// lines.cpp
void reduce_columns(const ColumnReduction& job);
float reduce_row(op::Reduce::Kind kind, const float* row, int length, float centre);
void blend_line(const float* line, const float* weight, bool is_first, float* totals, int length);
void resample_line(const LineResampling& job);
void normalize(const RowNormalization& job, const float* row, float* result);
void softmax_block(const SoftmaxBlock& job);
void mask_scores(const float* biases, float* scores, int count);

// sampling.cpp
void pool_pixels(const PixelPooling& job);
void sample_window(const DeformedWindow& job);

// states.cpp
void multiply_states(const StateProduct& product);

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

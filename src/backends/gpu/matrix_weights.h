// A convolution's weights as kernels/matrix_tile.slang loads them: biases, and then lanes' shares of
// matrices.
#pragma once

#include "backends/gpu/conv_weights.h"
#include "backends/gpu/matrix_layout.h"

namespace mf::gpu {

class MatrixWeights {
 public:
  // `narrow_channels` is as in PlanValue, for the fine source. The layer outlives this.
  MatrixWeights(const ConvStep& conv, const MatrixLayout& layout, int narrow_channels);

  // With an epilogue, the columns of taps count as outputs; see kernels/matrix_image.slang.
  [[nodiscard]] int output_blocks() const;
  // Whether a coarse source is summed as in kernels/matrix_pairs.slang, which would turn an infinity into
  // NaN.
  [[nodiscard]] bool has_pairs() const;
  [[nodiscard]] int phase_count() const { return has_pairs() ? 1 : weights_.phase_count(); }
  // The matrices for each block of outputs.
  [[nodiscard]] int tap_count() const { return static_cast<int>(taps(0).size()); }
  [[nodiscard]] uint64_t bytes(int tile_blocks) const;
  void append(std::vector<std::byte>& bytes, int tile_blocks) const;

 private:
  [[nodiscard]] std::vector<ConvWeights::Tap> taps(int phase) const;
  [[nodiscard]] float weight(ConvWeights::Tap tap, int output, int input) const;
  [[nodiscard]] float bias(int output) const;
  void append_matrix(std::vector<float>& values, const ConvWeights::Tap& tap, int block) const;

  const ConvStep& conv_;
  MatrixLayout layout_;
  ConvWeights weights_;
  int narrow_channels_;
};

}  // namespace mf::gpu

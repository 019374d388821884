// A convolution's weights in the order in which the GPU kernels meet them; see kernels/conv_shape.slang.
#pragma once

#include <cstddef>
#include <vector>

#include "backends/gpu/kernel.h"
#include "compiler/plan.h"

namespace mf::gpu {

class ConvWeights {
 public:
  // One block of input channels at one position: the sum of the layer's taps in `rows` x `columns`.
  struct Tap {
    int first_channel = 0;
    int channel_count = 0;
    std::array<int, 2> rows{};
    std::array<int, 2> columns{};
  };

  ConvWeights(const ConvStep& conv, int block);

  [[nodiscard]] int phase_count() const { return conv_.coarse_channels > 0 ? 4 : 1; }
  [[nodiscard]] int output_step() const { return conv_.coarse_channels > 0 ? 2 : 1; }
  [[nodiscard]] int output_blocks() const;
  [[nodiscard]] std::vector<Tap> taps(int phase) const;
  // Both are zero for the channels that pad a block.
  [[nodiscard]] float weight(const Tap& tap, int output, int channel_in_block) const;
  [[nodiscard]] float bias(int output) const {
    return output < conv_.output_channels ? conv_.bias[output] : 0;
  }

  // Of all phases together.
  [[nodiscard]] size_t tap_count() const { return phase_count() * taps(0).size(); }
  // The four inputs of a tap, each for the four outputs of `quad`.
  void append_quad(std::vector<float>& values, const Tap& tap, int quad) const;
  // `pack` gives `bytes` bytes, in an order that depends only on the device, the layer and `choices`.
  [[nodiscard]] PackedWeights packed_later(std::vector<int> choices, uint64_t bytes,
                                           std::function<std::vector<std::byte>()> pack) const;

  // Sets what kernels/conv_shape.slang reads.
  void describe(StepKernel& step) const;

 private:
  const ConvStep& conv_;
  int block_;
};

// Fails where fp16 cannot hold a value.
void append_values(std::vector<std::byte>& bytes, const std::vector<float>& values, ElementType type);

}  // namespace mf::gpu

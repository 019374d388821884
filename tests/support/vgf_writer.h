// Writes VGF files of TOSA operators, so that tests need no real model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "ir/tensor.h"

namespace mf::test {

// Values go by their SPIR-V ids. Feature maps are [batch, height, width, channels].
class VgfWriter {
 public:
  using Id = uint32_t;
  using Ints = std::vector<int64_t>;

  // Of int8, with a free batch, height and width, like the outputs.
  Id input(int64_t channels);
  void output(Id value, int64_t channels);

  // `weights` is int8 [out, height, width, in]; `pad` is top, bottom, left, right.
  Id conv(Id x, const Tensor& weights, const Ints& bias, const Ints& pad, int stride, int input_zero);
  Id rescale(Id x, const Ints& multipliers, const Ints& shifts, int input_zero, int output_zero,
             bool rounds_twice = false);
  // Doubles the height and the width. The bilinear result is int32, and 16 times as large.
  Id resize(Id x, bool is_bilinear = false);
  Id concat(Id first, Id second);
  Id table(Id x, const Ints& entries);
  // Any operator, by its number in the instruction set.
  Id operation(uint32_t number, const std::vector<Id>& operands, int result_bits = 8);

  // `minor_version` is 3 or 4.
  [[nodiscard]] std::vector<std::byte> file(int minor_version = 4) const;

 private:
  using Words = std::vector<uint32_t>;

  // Appends an instruction whose result id follows its type, or comes first if `type` is 0.
  Id define(Words& section, uint32_t opcode, Id type, const Words& operands);
  Id integer_type(int bits);
  Id scalar(int64_t value, int bits = 32);
  Id flag(bool value);
  Id tensor_type(int bits, const Shape& shape, bool has_shape = true);
  Id list(const Ints& elements, int bits = 32);
  [[nodiscard]] Words module_words() const;

  static constexpr Id kInstructionSet = 1;
  static constexpr Id kGraph = 2;
  static constexpr Id kBool = 3;
  Id next_id_ = 4;
  Words declarations_;
  Words body_;
  std::map<int, Id> integer_types_;
  std::vector<Tensor> constants_;
  Ints input_channels_;
  Ints output_channels_;
};

// With the input and the six outputs of Neural Super Sampling 0.1: seeded weights, a stride, a skip, and
// heads that end in logistic tables. Its height and width must be even.
std::vector<std::byte> miniature_upscaler_vgf(int minor_version = 4, int input_channels = 12,
                                              int output_count = 6);

}  // namespace mf::test

#include "backends/gpu/vulkan/matrix_types.h"

#include <map>
#include <spirv/unified1/spirv.hpp>

namespace mf::vulkan {

std::vector<uint32_t> with_matrix_shape(std::span<const uint32_t> code, const gpu::StandardShape& shape) {
  constexpr size_t kNextId = 3;
  constexpr size_t kFirstInstruction = 5;
  // Among the words of OpTypeCooperativeMatrixKHR.
  constexpr size_t kRowCount = 4;
  constexpr size_t kUse = 6;
  std::vector<uint32_t> result(code.begin(), code.begin() + kFirstInstruction);
  std::map<uint32_t, std::span<const uint32_t>> constants;
  for (std::span rest = code.subspan(kFirstInstruction); !rest.empty();) {
    const std::span words = rest.first(rest[0] >> spv::WordCountShift);
    rest = rest.subspan(words.size());
    const uint32_t opcode = words[0] & spv::OpCodeMask;
    if (opcode == spv::OpConstant) constants[words[2]] = words;
    std::vector changed(words.begin(), words.end());
    if (opcode == spv::OpTypeCooperativeMatrixKHR) {
      const std::span<const uint32_t> use = constants.at(words[kUse]);
      const std::array sides{use[3] == spv::CooperativeMatrixUseMatrixBKHR ? shape.depth : shape.rows,
                             use[3] == spv::CooperativeMatrixUseMatrixAKHR ? shape.depth : shape.columns};
      for (size_t i = 0; i < sides.size(); ++i) {
        changed[kRowCount + i] = result[kNextId]++;
        result.insert(result.end(),
                      {use[0], use[1], changed[kRowCount + i], static_cast<uint32_t>(sides.at(i))});
      }
    }
    result.insert(result.end(), changed.begin(), changed.end());
  }
  return result;
}

}  // namespace mf::vulkan

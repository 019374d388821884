#include "backends/gpu/vulkan/float_controls.h"

#include <spirv/unified1/spirv.hpp>

namespace mf::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;

struct FloatControl {
  uint32_t capability;
  uint32_t mode;
};
constexpr FloatControl kSignedZeroInfNanPreserve{spv::CapabilitySignedZeroInfNanPreserve,
                                                 spv::ExecutionModeSignedZeroInfNanPreserve};
constexpr FloatControl kRoundingModeRte{spv::CapabilityRoundingModeRTE, spv::ExecutionModeRoundingModeRTE};

constexpr uint32_t instruction(uint32_t opcode, uint32_t words) {
  return words << spv::WordCountShift | opcode;
}

}  // namespace

std::vector<uint32_t> with_float_controls(std::span<const uint32_t> code,
                                          std::span<const uint32_t> rounded_widths,
                                          std::span<const uint32_t> preserved_widths) {
  bool uses_fp16 = false;
  size_t at = kHeaderWords;
  for (; (code[at] & spv::OpCodeMask) != spv::OpEntryPoint; at += code[at] >> spv::WordCountShift) {
    uses_fp16 |= code[at] == instruction(spv::OpCapability, 2) && code[at + 1] == spv::CapabilityFloat16;
  }
  const uint32_t entry_point = code[at + 2];
  std::vector<uint32_t> capabilities;
  std::vector<uint32_t> modes;
  const auto ask = [&](FloatControl control, std::span<const uint32_t> widths) {
    if (!widths.empty())
      capabilities.insert(capabilities.end(), {instruction(spv::OpCapability, 2), control.capability});
    for (const uint32_t width : widths)
      modes.insert(modes.end(), {instruction(spv::OpExecutionMode, 4), entry_point, control.mode, width});
  };
  if (uses_fp16) ask(kRoundingModeRte, rounded_widths);
  ask(kSignedZeroInfNanPreserve, preserved_widths);

  std::vector<uint32_t> result(code.begin(), code.end());
  result.insert(result.begin() + static_cast<ptrdiff_t>(at + (code[at] >> spv::WordCountShift)),
                modes.begin(), modes.end());
  result.insert(result.begin() + kHeaderWords, capabilities.begin(), capabilities.end());
  return result;
}

}  // namespace mf::vulkan

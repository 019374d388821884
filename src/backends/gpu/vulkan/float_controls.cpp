#include "backends/gpu/vulkan/float_controls.h"

namespace mf::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kFloat16Capability = 9;

struct FloatControl {
  uint32_t capability;
  uint32_t mode;
};
constexpr FloatControl kSignedZeroInfNanPreserve{4466, 4461};
constexpr FloatControl kRoundingModeRte{4467, 4462};

constexpr uint32_t instruction(uint32_t opcode, uint32_t words) { return words << 16 | opcode; }

}  // namespace

std::vector<uint32_t> with_float_controls(std::span<const uint32_t> code,
                                          std::span<const uint32_t> rounded_widths,
                                          std::span<const uint32_t> preserved_widths) {
  bool uses_fp16 = false;
  size_t at = kHeaderWords;
  for (; (code[at] & 0xFFFF) != kOpEntryPoint; at += code[at] >> 16) {
    uses_fp16 |= code[at] == instruction(kOpCapability, 2) && code[at + 1] == kFloat16Capability;
  }
  const uint32_t entry_point = code[at + 2];
  std::vector<uint32_t> capabilities;
  std::vector<uint32_t> modes;
  const auto ask = [&](FloatControl control, std::span<const uint32_t> widths) {
    if (!widths.empty())
      capabilities.insert(capabilities.end(), {instruction(kOpCapability, 2), control.capability});
    for (const uint32_t width : widths)
      modes.insert(modes.end(), {instruction(kOpExecutionMode, 4), entry_point, control.mode, width});
  };
  if (uses_fp16) ask(kRoundingModeRte, rounded_widths);
  ask(kSignedZeroInfNanPreserve, preserved_widths);

  std::vector<uint32_t> result(code.begin(), code.end());
  result.insert(result.begin() + static_cast<ptrdiff_t>(at + (code[at] >> 16)), modes.begin(), modes.end());
  result.insert(result.begin() + kHeaderWords, capabilities.begin(), capabilities.end());
  return result;
}

}  // namespace mf::vulkan

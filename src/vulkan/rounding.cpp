#include "vulkan/rounding.h"

namespace mf::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kFloat16Capability = 9;
constexpr uint32_t kRoundingCapability = 4467;
constexpr uint32_t kRoundingMode = 4462;

constexpr uint32_t instruction(uint32_t opcode, uint32_t words) { return words << 16 | opcode; }

}  // namespace

std::vector<uint32_t> with_rounding_to_even(std::span<const uint32_t> code,
                                            std::span<const uint32_t> widths) {
  std::vector<uint32_t> result(code.begin(), code.end());
  bool uses_fp16 = false;
  size_t at = kHeaderWords;
  for (; (code[at] & 0xFFFF) != kOpEntryPoint; at += code[at] >> 16) {
    uses_fp16 |= code[at] == instruction(kOpCapability, 2) && code[at + 1] == kFloat16Capability;
  }
  if (!uses_fp16 || widths.empty()) return result;
  const uint32_t entry_point = code[at + 2];
  const auto modes = static_cast<ptrdiff_t>(at + (code[at] >> 16));
  for (const uint32_t width : widths) {
    result.insert(result.begin() + modes,
                  {instruction(kOpExecutionMode, 4), entry_point, kRoundingMode, width});
  }
  result.insert(result.begin() + kHeaderWords, {instruction(kOpCapability, 2), kRoundingCapability});
  return result;
}

}  // namespace mf::vulkan

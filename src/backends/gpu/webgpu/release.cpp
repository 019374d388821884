#include "backends/gpu/webgpu/release.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "base/error.h"

namespace mf::webgpu {
namespace {

constexpr uint32_t kRelease = 27;

}  // namespace

void check_version(const std::string& subject, uint32_t version) {
  if (const uint32_t release = version >> 24; release != 0 && release != kRelease)
    fail(Fault::kUnsupported, subject, " is wgpu-native ", release, ", but Midframe needs ", kRelease);
}

// Release 29's one new field lies in what is padding here, so the struct's size would not tell.
bool has_later_limits(const Functions& wgpu, WGPUDevice device) {
  constexpr size_t kKnownBytes = offsetof(WGPULimits, maxComputeWorkgroupsPerDimension) + sizeof(uint32_t);
  constexpr auto kUnwritten = std::byte{0xA5};
  alignas(WGPULimits) std::array<std::byte, 4 * sizeof(WGPULimits)> room{};
  const std::span beyond = std::span(room).subspan(kKnownBytes);
  std::ranges::fill(beyond, kUnwritten);
  wgpu.wgpuDeviceGetLimits(device, reinterpret_cast<WGPULimits*>(room.data()));
  return std::ranges::any_of(beyond, [](std::byte byte) { return byte != kUnwritten; });
}

void refuse_later_release(const std::string& subject) {
  fail(Fault::kUnsupported, subject, " is a later release than wgpu-native ", kRelease,
       ", which Midframe needs");
}

}  // namespace mf::webgpu

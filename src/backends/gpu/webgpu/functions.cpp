#include "backends/gpu/webgpu/functions.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "base/error.h"

namespace mf::webgpu {
namespace {

constexpr uint32_t kRelease = 27;

}  // namespace

mf_webgpu_function Functions::require(mf_webgpu_lookup_fn lookup, const char* name) {
  const mf_webgpu_function found = lookup(name);
  if (found == nullptr) fail(Fault::kUnsupported, "this WebGPU is not wgpu-native 27: it has no ", name);
  return found;
}

Functions::Functions(mf_webgpu_lookup_fn lookup) {
  const auto try_for = [&](const char* name) {
    const mf_webgpu_function found = lookup(name);
    can_block &= found != nullptr;
    return found;
  };
#define MF_REQUIRE(name) wgpu##name = reinterpret_cast<decltype(wgpu##name)>(require(lookup, "wgpu" #name));
#define MF_TRY_FOR(name) wgpu##name = reinterpret_cast<decltype(wgpu##name)>(try_for("wgpu" #name));
  MF_WEBGPU_RECORDING_FUNCTIONS(MF_REQUIRE)
  MF_WEBGPU_BLOCKING_FUNCTIONS(MF_TRY_FOR)
}

std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  std::string line;
  for (const char letter :
       view.length == WGPU_STRLEN ? std::string_view(view.data) : std::string_view(view.data, view.length)) {
    const bool is_space = letter == ' ' || letter == '\n';
    if (!is_space || (!line.empty() && line.back() != ' ')) line += is_space ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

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

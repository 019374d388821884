// The WebGPU of one device: the host's own, wgpu-native loaded at run time, or a page's.
#pragma once

#include <midframe/webgpu.h>
#include <wgpu.h>

#include <memory>
#include <string>
#include <string_view>

#include "runtime/diagnostics.h"

namespace mf::webgpu {

// One reference to an object, counted in a ResourceGroup if it is given one.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, void (*release)(Handle), Counted counted)
      : handle_(handle, release), counted_(std::move(counted)) {}

  [[nodiscard]] Handle get() const { return handle_.get(); }
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)> handle_{nullptr, nullptr};
  Counted counted_;
};

struct Functions {
  // Fails, naming it, on a missing function that recording needs.
  explicit Functions(mf_webgpu_lookup_fn lookup);
  static mf_webgpu_function require(mf_webgpu_lookup_fn lookup, const char* name);

#define MF_DECLARE(name) decltype(&::wgpu##name) wgpu##name = nullptr;
  MF_WEBGPU_RECORDING_FUNCTIONS(MF_DECLARE)
  MF_WEBGPU_BLOCKING_FUNCTIONS(MF_DECLARE)
#undef MF_DECLARE
  bool can_block = true;

#define MF_OWN(type)                                                                   \
  [[nodiscard]] Owned<WGPU##type> own(WGPU##type object, Counted counted = {}) const { \
    return {object, wgpu##type##Release, std::move(counted)};                          \
  }
  // clang-format off
  MF_OWN(BindGroup) MF_OWN(BindGroupLayout) MF_OWN(Buffer) MF_OWN(CommandBuffer) MF_OWN(CommandEncoder)
  MF_OWN(ComputePassEncoder) MF_OWN(ComputePipeline) MF_OWN(Device) MF_OWN(PipelineLayout) MF_OWN(QuerySet)
  MF_OWN(Queue) MF_OWN(ShaderModule) MF_OWN(Texture) MF_OWN(TextureView)
  // clang-format on
#undef MF_OWN
};

// wgpu-native answers every request but a mapping before it returns.
constexpr WGPUCallbackMode kAtOnce = WGPUCallbackMode_AllowSpontaneous;

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }
// On one line, since wgpu-native's messages are indented trees.
std::string text_of(WGPUStringView view);

// wgpu-native renumbers its enumerations between releases, and aborts the process on a value that it does not
// know. So another release than Midframe's must be told apart before any such value is passed.

// Fails unless `version`, from wgpuGetVersion, is of the right release, or is the 0 of a build from source.
void check_version(const std::string& subject, uint32_t version);

// Tells a later release where there is no version to go by: its WGPULimits has more fields.
bool has_later_limits(const Functions& wgpu, WGPUDevice device);

[[noreturn]] void refuse_later_release(const std::string& subject);

}  // namespace mf::webgpu

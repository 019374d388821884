// wgpu-native, loaded at run time so that a machine without it still has the other back ends.
#pragma once

#include <wgpu.h>

#include <memory>
#include <string_view>

// clang-format off
#define MF_WEBGPU_OBJECTS(X) \
  X(Adapter) X(BindGroup) X(BindGroupLayout) X(Buffer) X(CommandBuffer) X(CommandEncoder) X(ComputePassEncoder) \
  X(ComputePipeline) X(Device) X(Instance) X(PipelineLayout) X(QuerySet) X(Queue) X(ShaderModule)
#define MF_WEBGPU_FUNCTIONS(X) \
  X(AdapterGetInfo) X(AdapterGetLimits) X(AdapterHasFeature) X(AdapterInfoFreeMembers) X(AdapterRequestDevice) \
  X(BufferGetConstMappedRange) X(BufferMapAsync) X(BufferUnmap) X(CommandEncoderBeginComputePass) \
  X(CommandEncoderClearBuffer) X(CommandEncoderCopyBufferToBuffer) X(CommandEncoderFinish) \
  X(CommandEncoderResolveQuerySet) X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) \
  X(ComputePassEncoderSetBindGroup) X(ComputePassEncoderSetPipeline) X(CreateInstance) X(DeviceCreateBindGroup) \
  X(DeviceCreateBindGroupLayout) X(DeviceCreateBuffer) X(DeviceCreateCommandEncoder) \
  X(DeviceCreateComputePipeline) X(DeviceCreatePipelineLayout) X(DeviceCreateQuerySet) X(DeviceCreateShaderModule) \
  X(DeviceGetQueue) X(DevicePoll) X(DevicePopErrorScope) X(DevicePushErrorScope) X(InstanceEnumerateAdapters) \
  X(QueueGetTimestampPeriod) X(QueueSubmit) X(QueueWriteBuffer)
// clang-format on

namespace mf::webgpu {

struct Functions {
#define MF_DECLARE(name) decltype(&::wgpu##name) wgpu##name = nullptr;
#define MF_DECLARE_RELEASE(type) MF_DECLARE(type##Release)
  MF_WEBGPU_FUNCTIONS(MF_DECLARE)
  MF_WEBGPU_OBJECTS(MF_DECLARE_RELEASE)
#undef MF_DECLARE_RELEASE
#undef MF_DECLARE
};

// Fails, saying why, where the library is missing or is not the release whose headers these are.
const Functions& api();

struct Release {
#define MF_RELEASE(type) \
  void operator()(WGPU##type object) const { api().wgpu##type##Release(object); }
  MF_WEBGPU_OBJECTS(MF_RELEASE)
#undef MF_RELEASE
};

// One reference to an object.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? std::string_view(view.data) : std::string_view(view.data, view.length);
}

}  // namespace mf::webgpu

#include "backends/gpu/webgpu/context.h"

#include "base/error.h"

namespace mf::webgpu {
namespace {

struct Refusal {
  WGPUErrorType type = WGPUErrorType_NoError;
  std::string message;
};

void keep_first(WGPUPopErrorScopeStatus /*status*/, WGPUErrorType type, WGPUStringView message, void* place,
                void* /*unused*/) {
  auto& refusal = *static_cast<Refusal*>(place);
  if (refusal.type == WGPUErrorType_NoError) refusal = {type, text_of(message)};
}

const char* name_of(WGPUBackendType backend) {
  switch (backend) {
    case WGPUBackendType_Metal: return "wgpu-native on Metal";
    case WGPUBackendType_D3D12: return "wgpu-native on Direct3D 12";
    case WGPUBackendType_Vulkan: return "wgpu-native on Vulkan";
    default: return "WebGPU";
  }
}

}  // namespace

DeviceInfo describe_adapter(const Functions& wgpu, WGPUAdapter adapter) {
  WGPUAdapterInfo given{};
  wgpu.wgpuAdapterGetInfo(adapter, &given);
  DeviceInfo info{.name = text_of(given.device),
                  .driver = text(name_of(given.backendType), ", ", text_of(given.description)),
                  .kind = given.adapterType == WGPUAdapterType_DiscreteGPU ? DeviceKind::kDiscreteGpu
                          : given.adapterType == WGPUAdapterType_CPU       ? DeviceKind::kSoftwareGpu
                                                                           : DeviceKind::kIntegratedGpu,
                  .vendor_id = given.vendorID};
  wgpu.wgpuAdapterInfoFreeMembers(given);
  return info;
}

Context::Context(const Functions& wgpu, WGPUDevice device, DeviceInfo info, bool has_dot_products,
                 std::shared_ptr<Listener> listener)
    : wgpu_(wgpu), info_(std::move(info)), listener_(std::move(listener)) {
  wgpu.wgpuDeviceAddRef(device);
  device_ = wgpu.own(device);
  queue_ = wgpu.own(wgpu.wgpuDeviceGetQueue(device));
  WGPULimits limits{};
  wgpu.wgpuDeviceGetLimits(device, &limits);
  caps_ = {
      .max_binding_bytes = limits.maxStorageBufferBindingSize / gpu::kWidestElement * gpu::kWidestElement,
      .max_buffer_bytes = limits.maxBufferSize / gpu::kWidestElement * gpu::kWidestElement,
      .has_dot_products = has_dot_products,
      .has_few_registers = gpu::needs_lean_kernels(info_.vendor_id, info_.kind == DeviceKind::kSoftwareGpu)};
  info_.has_fp16 = wgpu.wgpuDeviceHasFeature(device, WGPUFeatureName_ShaderF16) != 0;
  if (wgpu.wgpuDeviceHasFeature(device, WGPUFeatureName_TimestampQuery) == 0) return;
  clock_.period = 1e-9 * wgpu.wgpuQueueGetTimestampPeriod(queue());
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
  checked("make timestamps", [&] {
    clock_.queries =
        wgpu.own(wgpu.wgpuDeviceCreateQuerySet(device, &descriptor), {resources_, Resource::kQueryPools});
  });
  clock_.resolved =
      create_buffer(resources_, sizeof(Clock::Ticks), WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
}

void Context::check_alive(const char* what) const {
  if (is_lost()) fail(Fault::kDevice, "cannot ", what, ": the device was lost");
}

void Context::poll() const {
  if (wgpu_.can_block && !is_lost()) wgpu_.wgpuDevicePoll(device(), 0, nullptr);
}

void Context::checked(const char* what, const std::function<void()>& work) {
  check_alive(what);
  if (!wgpu_.can_block) {
    work();
    return;
  }
  constexpr std::array kFilters{WGPUErrorFilter_Validation, WGPUErrorFilter_OutOfMemory};
  const std::scoped_lock own_lock(mutex_);
  const std::scoped_lock hosts_lock(*listener_);
  Refusal refusal;
  const auto pop_scopes = [&] {
    for (size_t i = 0; i < kFilters.size(); ++i)
      wgpu_.wgpuDevicePopErrorScope(device(),
                                    {.mode = kAtOnce, .callback = keep_first, .userdata1 = &refusal});
  };
  for (const WGPUErrorFilter filter : kFilters) wgpu_.wgpuDevicePushErrorScope(device(), filter);
  try {
    work();
  } catch (...) {
    pop_scopes();
    throw;
  }
  pop_scopes();
  check_alive(what);
  if (refusal.type != WGPUErrorType_NoError) {
    fail(refusal.type == WGPUErrorType_OutOfMemory ? Fault::kOutOfMemory : Fault::kDevice, "cannot ", what,
         ": ", refusal.message);
  }
}

Owned<WGPUBuffer> Context::create_buffer(ResourceGroup& resources, uint64_t bytes, WGPUBufferUsage usage) {
  if (bytes > caps_.max_buffer_bytes)
    fail(Fault::kOutOfMemory, "a buffer of ", bytes, " bytes exceeds the device's largest, of ",
         caps_.max_buffer_bytes);
  const WGPUBufferDescriptor descriptor{.label = view_of("Midframe"), .usage = usage, .size = bytes};
  const Resource kind =
      (usage & WGPUBufferUsage_MapRead) != 0 ? Resource::kHostMemory : Resource::kDeviceMemory;
  Owned<WGPUBuffer> buffer;
  checked("allocate a buffer", [&] {
    buffer = wgpu_.own(wgpu_.wgpuDeviceCreateBuffer(device(), &descriptor), {resources, kind, bytes});
  });
  return buffer;
}

void Context::write(const gpu::BufferView& target, std::span<const std::byte> words) {
  // Bounds each of the queue's own staging buffers.
  constexpr size_t kPieceBytes = 16 << 20;
  for (size_t done = 0; done < words.size(); done += kPieceBytes) {
    checked("write a buffer", [&] {
      wgpu_.wgpuQueueWriteBuffer(queue(), buffer_of(target), target.offset + done, &words[done],
                                 std::min(words.size() - done, kPieceBytes));
    });
  }
}

}  // namespace mf::webgpu

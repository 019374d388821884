#include "webgpu/context.h"

#include <sstream>

#include "base/error.h"

namespace mf::webgpu {
namespace {

// wgpu-native answers every request but a mapping before it returns.
constexpr WGPUCallbackMode kAtOnce = WGPUCallbackMode_AllowSpontaneous;

// Its messages are indented trees.
std::string on_one_line(WGPUStringView message) {
  std::istringstream words{std::string(text_of(message))};
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

struct Refusal {
  WGPUErrorType type = WGPUErrorType_NoError;
  std::string message;
};

void keep_first(WGPUPopErrorScopeStatus /*status*/, WGPUErrorType type, WGPUStringView message, void* place,
                void* /*unused*/) {
  auto& refusal = *static_cast<Refusal*>(place);
  if (refusal.type == WGPUErrorType_NoError) refusal = {type, on_one_line(message)};
}

DeviceInfo describe(WGPUAdapter adapter, size_t number) {
  WGPUAdapterInfo given{};
  api().wgpuAdapterGetInfo(adapter, &given);
  const char* below = given.backendType == WGPUBackendType_Metal   ? "Metal"
                      : given.backendType == WGPUBackendType_D3D12 ? "Direct3D 12"
                                                                   : "Vulkan";
  DeviceInfo info{.id = text("webgpu:", number),
                  .name = std::string(text_of(given.device)),
                  .driver = text("wgpu-native on ", below, ", ", text_of(given.description)),
                  .kind = given.adapterType == WGPUAdapterType_DiscreteGPU ? DeviceKind::kDiscreteGpu
                          : given.adapterType == WGPUAdapterType_CPU       ? DeviceKind::kSoftwareGpu
                                                                           : DeviceKind::kIntegratedGpu,
                  .has_fp16 = api().wgpuAdapterHasFeature(adapter, WGPUFeatureName_ShaderF16) != 0};
  api().wgpuAdapterInfoFreeMembers(given);
  return info;
}

}  // namespace

std::vector<Adapter> find_adapters() {
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  const Owned<WGPUInstance> instance(api().wgpuCreateInstance(&descriptor));
  std::vector<WGPUAdapter> handles(api().wgpuInstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (!handles.empty()) api().wgpuInstanceEnumerateAdapters(instance.get(), nullptr, handles.data());
  std::vector<Adapter> adapters;
  adapters.reserve(handles.size());
  for (WGPUAdapter handle : handles)
    adapters.push_back({Owned<WGPUAdapter>(handle), describe(handle, adapters.size())});
  return adapters;
}

Context::Context(const Adapter& adapter, const DeviceOptions& options)
    : info_(adapter.info), warn_(options.warn) {
  std::vector<WGPUFeatureName> features;
  for (const WGPUFeatureName feature : {WGPUFeatureName_ShaderF16, WGPUFeatureName_TimestampQuery})
    if (api().wgpuAdapterHasFeature(adapter.handle.get(), feature) != 0) features.push_back(feature);
  // Kernels need no more than the default limits, but large images need larger bindings.
  WGPULimits limits{};
  api().wgpuAdapterGetLimits(adapter.handle.get(), &limits);
  abilities_ = {.max_binding_bytes = limits.maxStorageBufferBindingSize,
                .max_buffer_bytes = limits.maxBufferSize,
                .has_dot_products = options.use_dot_products};

  const auto note_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* flag, void*) {
    *static_cast<std::atomic<bool>*>(flag) = true;
  };
  // Without this, an error outside a scope would abort.
  const auto note_error = [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void* warn, void*) {
    (*static_cast<Warn*>(warn))("WebGPU: " + on_one_line(message));
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = &limits,
      .deviceLostCallbackInfo = {.mode = kAtOnce, .callback = note_loss, .userdata1 = &is_lost_},
      .uncapturedErrorCallbackInfo = {.callback = note_error, .userdata1 = &warn_}};
  const auto keep = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* place,
                       void* why) {
    static_cast<Owned<WGPUDevice>*>(place)->reset(device);
    *static_cast<std::string*>(why) = on_one_line(message);
  };
  std::string why;
  api().wgpuAdapterRequestDevice(
      adapter.handle.get(), &descriptor,
      {.mode = kAtOnce, .callback = keep, .userdata1 = &device_, .userdata2 = &why});
  if (!device_) fail(Fault::kDevice, "cannot open ", info_.id, ": ", why);
  queue_.reset(api().wgpuDeviceGetQueue(device()));
  if (std::ranges::count(features, WGPUFeatureName_TimestampQuery) != 0)
    timestamp_period_ = 1e-9 * api().wgpuQueueGetTimestampPeriod(queue());
}

void Context::checked(const char* what, const std::function<void()>& work) {
  constexpr std::array kFilters{WGPUErrorFilter_Validation, WGPUErrorFilter_OutOfMemory};
  const std::scoped_lock lock(mutex_);
  Refusal refusal;
  const auto pop_scopes = [&] {
    for (size_t i = 0; i < kFilters.size(); ++i)
      api().wgpuDevicePopErrorScope(device(),
                                    {.mode = kAtOnce, .callback = keep_first, .userdata1 = &refusal});
  };
  for (const WGPUErrorFilter filter : kFilters) api().wgpuDevicePushErrorScope(device(), filter);
  try {
    if (!is_lost_) work();
  } catch (...) {
    pop_scopes();
    throw;
  }
  pop_scopes();
  if (is_lost_) fail(Fault::kDevice, "cannot ", what, ": the device was lost");
  if (refusal.type != WGPUErrorType_NoError) {
    fail(refusal.type == WGPUErrorType_OutOfMemory ? Fault::kOutOfMemory : Fault::kDevice, "cannot ", what,
         ": ", refusal.message);
  }
}

void Context::submit(const char* what, const std::function<void(WGPUCommandEncoder)>& encode) {
  Owned<WGPUCommandBuffer> commands;
  checked(what, [&] {
    const Owned<WGPUCommandEncoder> encoder(api().wgpuDeviceCreateCommandEncoder(device(), nullptr));
    encode(encoder.get());
    commands.reset(api().wgpuCommandEncoderFinish(encoder.get(), nullptr));
  });
  checked(what, [&] { api().wgpuQueueSubmit(queue(), 1, std::array{commands.get()}.data()); });
}

void Context::read_mapped(WGPUBuffer buffer, uint64_t bytes,
                          const std::function<void(const std::byte*)>& use) {
  // The answer comes from whichever thread polls next, even after a failure here.
  using Status = std::atomic<WGPUMapAsyncStatus>;
  const auto status = std::make_shared<Status>(WGPUMapAsyncStatus_Force32);
  const auto keep = [](WGPUMapAsyncStatus given, WGPUStringView, void* place, void*) {
    **std::unique_ptr<std::shared_ptr<Status>>(static_cast<std::shared_ptr<Status>*>(place)) = given;
  };
  checked("read a result", [&] {
    api().wgpuBufferMapAsync(buffer, WGPUMapMode_Read, 0, bytes,
                             {.mode = kAtOnce, .callback = keep, .userdata1 = new std::shared_ptr(status)});
  });
  while (*status == WGPUMapAsyncStatus_Force32 && !is_lost_) api().wgpuDevicePoll(device(), 1, nullptr);
  if (*status != WGPUMapAsyncStatus_Success)
    fail(Fault::kDevice, "the device gave no result, and may be lost");
  const std::unique_ptr<WGPUBufferImpl, decltype(&wgpuBufferUnmap)> mapped(buffer, api().wgpuBufferUnmap);
  use(static_cast<const std::byte*>(api().wgpuBufferGetConstMappedRange(buffer, 0, bytes)));
}

Owned<WGPUBuffer> Context::create_buffer(uint64_t bytes, WGPUBufferUsage usage) {
  if (bytes > abilities_.max_buffer_bytes)
    fail(Fault::kOutOfMemory, "a buffer of ", bytes, " bytes exceeds the device's largest, of ",
         abilities_.max_buffer_bytes);
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes};
  Owned<WGPUBuffer> buffer;
  checked("allocate a buffer", [&] { buffer.reset(api().wgpuDeviceCreateBuffer(device(), &descriptor)); });
  return buffer;
}

}  // namespace mf::webgpu

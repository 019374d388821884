// Devices of Midframe's own. wgpu-native is loaded at run time, so that a machine without it has the others.
#include "backends/gpu/webgpu/webgpu_device.h"

#include "backends/gpu/webgpu/functions.h"
#include "backends/gpu/webgpu/open_device.h"
#include "base/error.h"
#include "base/files.h"
#include "base/shared_library.h"

namespace mf::webgpu {
namespace {

#ifdef _WIN32
constexpr const char* kLibrary = "wgpu_native.dll";
#elif defined(__APPLE__)
constexpr const char* kLibrary = "libwgpu_native.dylib";
#else
constexpr const char* kLibrary = "libwgpu_native.so";
#endif

SharedLibrary load_library() {
  std::string name = environment_variable("MIDFRAME_WEBGPU_LIBRARY");
  if (name.empty()) name = kLibrary;
  const SharedLibrary library(name);
  if (!library) {
    fail(Fault::kUnsupported, "WebGPU is not available: ", name,
         " was not found; set MIDFRAME_WEBGPU_LIBRARY to wgpu-native 27");
  }
  const auto get_version = reinterpret_cast<decltype(&::wgpuGetVersion)>(library.find("wgpuGetVersion"));
  if (get_version == nullptr) fail(Fault::kUnsupported, name, " is not wgpu-native");
  check_version(name, get_version());
  // For a build that gives no version: this function was renamed when the header's enumerations changed.
  if (library.find("wgpuGetInstanceCapabilities") == nullptr) refuse_later_release(name);
  return library;
}

mf_webgpu_function find_function(const char* name) {
  static const SharedLibrary library = load_library();
  return reinterpret_cast<mf_webgpu_function>(library.find(name));
}

// For the functions that only opening needs.
#define MF_NATIVE(name) reinterpret_cast<decltype(&::name)>(Functions::require(find_function, #name))

struct Adapter {
  Owned<WGPUAdapter> handle;
  DeviceInfo info;
};

bool has_feature(const Adapter& adapter, WGPUFeatureName feature) {
  return MF_NATIVE(wgpuAdapterHasFeature)(adapter.handle.get(), feature) != 0;
}

std::vector<Adapter> find_adapters(const Functions& wgpu) {
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  const Owned<WGPUInstance> instance(MF_NATIVE(wgpuCreateInstance)(&descriptor),
                                     MF_NATIVE(wgpuInstanceRelease), {});
  const auto enumerate = MF_NATIVE(wgpuInstanceEnumerateAdapters);
  std::vector<WGPUAdapter> handles(enumerate(instance.get(), nullptr, nullptr));
  if (!handles.empty()) enumerate(instance.get(), nullptr, handles.data());
  std::vector<Adapter> adapters;
  adapters.reserve(handles.size());
  for (WGPUAdapter handle : handles) {
    adapters.push_back({{handle, MF_NATIVE(wgpuAdapterRelease), {}}, describe_adapter(wgpu, handle)});
    adapters.back().info.id = text("webgpu:", adapters.size() - 1);
    adapters.back().info.has_fp16 = has_feature(adapters.back(), WGPUFeatureName_ShaderF16);
  }
  return adapters;
}

std::unique_ptr<Context> open_context(const Functions& wgpu, const Adapter& adapter,
                                      const DeviceOptions& options) {
  std::vector<WGPUFeatureName> features;
  for (const WGPUFeatureName feature : {WGPUFeatureName_ShaderF16, WGPUFeatureName_TimestampQuery})
    if (has_feature(adapter, feature)) features.push_back(feature);
  // Kernels need no more than the default limits, but large images need larger bindings.
  WGPULimits limits{};
  MF_NATIVE(wgpuAdapterGetLimits)(adapter.handle.get(), &limits);

  const auto listener = std::make_shared<Listener>(options.warn);
  const auto note_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* place, void*) {
    static_cast<Listener*>(place)->is_lost = true;
  };
  // Without this, an error outside a scope would abort.
  const auto note_error = [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void* place, void*) {
    static_cast<Listener*>(place)->warn("WebGPU: " + text_of(message));
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = &limits,
      .deviceLostCallbackInfo = {.mode = kAtOnce, .callback = note_loss, .userdata1 = listener.get()},
      .uncapturedErrorCallbackInfo = {.callback = note_error, .userdata1 = listener.get()}};
  struct Answer {
    WGPUDevice device = nullptr;
    std::string why;
  } answer;
  const auto keep = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* place,
                       void*) { *static_cast<Answer*>(place) = {device, text_of(message)}; };
  MF_NATIVE(wgpuAdapterRequestDevice)(adapter.handle.get(), &descriptor,
                                      {.mode = kAtOnce, .callback = keep, .userdata1 = &answer});
  if (answer.device == nullptr) fail(Fault::kDevice, "cannot open ", adapter.info.id, ": ", answer.why);
  const Owned<WGPUDevice> device = wgpu.own(answer.device);
  return std::make_unique<Context>(wgpu, device.get(), adapter.info, options.use_dot_products, listener);
}

}  // namespace

std::vector<DeviceInfo> describe_devices() {
  std::vector<DeviceInfo> devices;
  try {
    for (const Adapter& adapter : find_adapters(Functions(find_function))) devices.push_back(adapter.info);
  } catch (const Error&) {
    return {};  // Opening a WebGPU device by name reports the cause.
  }
  return devices;
}

std::shared_ptr<Device> create_device(const DeviceOptions& options, std::optional<size_t> number) {
  const Functions wgpu(find_function);
  const std::vector<Adapter> adapters = find_adapters(wgpu);
  if (adapters.empty()) fail(Fault::kUnsupported, "WebGPU finds no device");
  if (number >= adapters.size())
    fail(Fault::kUnsupported, "there is no device webgpu:", *number,
         "; the last is webgpu:", adapters.size() - 1);
  const auto best =
      std::ranges::min_element(adapters, {}, [](const Adapter& adapter) { return adapter.info.kind; });
  return open_device(open_context(wgpu, number ? adapters[*number] : *best, options), options);
}

}  // namespace mf::webgpu

// The portable kernels, as WGSL, make valid pipelines under WebGPU's default limits.
#include <gtest/gtest.h>
#include <webgpu.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace {

// wgpu-native answers each of these requests before it returns.
template <class Status, class Object>
void keep(Status /*status*/, Object object, WGPUStringView /*message*/, void* place, void* /*unused*/) {
  *static_cast<Object*>(place) = object;
}

void keep_error(WGPUPopErrorScopeStatus /*status*/, WGPUErrorType type, WGPUStringView message, void* place,
                void* /*unused*/) {
  *static_cast<std::string*>(place) =
      type == WGPUErrorType_NoError ? "" : std::string(message.data, message.length);
}

WGPUDevice open_device() {
  WGPUAdapter adapter = nullptr;
  wgpuInstanceRequestAdapter(wgpuCreateInstance(nullptr), nullptr,
                             {.mode = WGPUCallbackMode_AllowSpontaneous,
                              .callback = keep,
                              .userdata1 = static_cast<void*>(&adapter)});
  if (adapter == nullptr) return nullptr;
  const WGPUFeatureName f16 = WGPUFeatureName_ShaderF16;
  const WGPUDeviceDescriptor descriptor{.requiredFeatureCount = 1, .requiredFeatures = &f16};
  WGPUDevice device = nullptr;
  wgpuAdapterRequestDevice(adapter, &descriptor,
                           {.mode = WGPUCallbackMode_AllowSpontaneous,
                            .callback = keep,
                            .userdata1 = static_cast<void*>(&device)});
  return device;
}

std::string compile_error(WGPUDevice device, const std::string& code) {
  wgpuDevicePushErrorScope(device, WGPUErrorFilter_Validation);
  const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, {code.data(), code.size()}};
  const WGPUShaderModuleDescriptor module{.nextInChain = &source.chain};
  const WGPUComputePipelineDescriptor pipeline{
      .compute = {.module = wgpuDeviceCreateShaderModule(device, &module), .entryPoint = {"main", 4}}};
  wgpuDeviceCreateComputePipeline(device, &pipeline);
  std::string error = "there was no answer";
  wgpuDevicePopErrorScope(
      device, {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = keep_error, .userdata1 = &error});
  return error;
}

TEST(Wgsl, EveryPortableKernelCompiles) {
  WGPUDevice device = open_device();
  ASSERT_NE(device, nullptr);
  ASSERT_NE(compile_error(device, "@compute @workgroup_size(512) fn main() {}"), "")
      << "the limits are not the default ones";
  int count = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(".")) {
    if (file.extension() != ".wgsl") continue;
    std::stringstream code;
    code << std::ifstream(file).rdbuf();
    EXPECT_EQ(compile_error(device, code.str()), "") << file;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace

// The portable kernels, as WGSL, make valid pipelines under WebGPU's default limits.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "host.h"

namespace mf::test {
namespace {

std::string compile_error(WGPUDevice device, const std::string& code) {
  return refusal_of(device, [&] {
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, {code.data(), code.size()}};
    const WGPUShaderModuleDescriptor module{.nextInChain = &source.chain};
    const WGPUComputePipelineDescriptor pipeline{
        .compute = {.module = wgpuDeviceCreateShaderModule(device, &module), .entryPoint = {"main", 4}}};
    wgpuDeviceCreateComputePipeline(device, &pipeline);
  });
}

TEST(Wgsl, EveryPortableKernelCompilesAndOnlyThoseForHalvesNeedAFeature) {
  ASSERT_NE(compile_error(plain_device(), "@compute @workgroup_size(512) fn main() {}"), "")
      << "the limits are not the default ones";
  const char* folder = std::getenv("MIDFRAME_KERNEL_DIR");
  ASSERT_NE(folder, nullptr);
  int count = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    // wgpu-native has no matrices. The npm package's tests run those kernels on Dawn.
    if (file.extension() != ".wgsl" || file.stem().string().starts_with("standard_")) continue;
    std::stringstream code;
    code << std::ifstream(file).rdbuf();
    const bool is_for_halves = file.stem().string().ends_with("_f16");
    EXPECT_EQ(compile_error(is_for_halves ? device_with_features() : plain_device(), code.str()), "") << file;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace mf::test

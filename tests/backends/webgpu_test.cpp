// What is particular to WebGPU: its refusals, and its copies of whole words.
#include <gtest/gtest.h>

#include "backends/gpu/executor/device_buffer.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/webgpu/webgpu_device.h"
#include "support/faults.h"
#include "support/pictures.h"

namespace mf::webgpu {
namespace {

std::shared_ptr<Device> open_webgpu() {
  return create_device({.warn = [](const std::string& message) { ADD_FAILURE() << message; }}, std::nullopt);
}

std::vector<std::byte> counting(size_t count, int first) {
  std::vector<std::byte> bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(first++);
  return bytes;
}

std::vector<std::byte> read(const Buffer& buffer, size_t offset, size_t count) {
  std::vector<std::byte> bytes(count);
  buffer.read(offset, bytes);
  return bytes;
}

TEST(WebGpu, SurvivesInvalidCommandsAndStaysUsable) {
  const auto device = open_webgpu();
  const auto owner = device->create_buffer(64);
  Buffer& buffer = *owner;
  ResourceGroup resources(device->diagnostics()->tracker, false);
  const std::string message = test::expect_fault(Fault::kDevice, "copy too much", [&] {
    gpu::hal_of(*device)
        .create_command_buffer(resources, 4, 0)
        ->submit("copy too much", [&](gpu::Encoder& encoder) {
          encoder.clear(gpu::DeviceBuffer::memory_of(buffer).view().part(0, 4096));
        });
  });
  EXPECT_TRUE(message.starts_with("cannot copy too much: ")) << message;
  buffer.write(0, counting(64, 1));
  EXPECT_EQ(read(buffer, 0, 64), counting(64, 1));
}

TEST(WebGpu, CopiesRangesThatAreNotWholeWords) {
  const auto device = open_webgpu();
  const std::array owners{device->create_buffer(23), device->create_buffer(23)};
  Buffer& buffer = *owners[0];
  Buffer& other = *owners[1];
  for (size_t offset = 0; offset < 5; ++offset) {
    for (const size_t count : {1, 2, 6, 18}) {
      std::vector<std::byte> expected = counting(23, 0);
      buffer.write(0, expected);
      buffer.write(offset, counting(count, 100));
      std::ranges::copy(counting(count, 100), &expected[offset]);
      EXPECT_EQ(read(buffer, 0, 23), expected);
      EXPECT_EQ(read(buffer, offset, count), counting(count, 100));
      other.copy_from(buffer, offset, count);
      EXPECT_EQ(read(other, 0, count), counting(count, 100));
    }
  }
}

TEST(WebGpu, CompilesKernelsForRangesWhicheverIdTheyRead) {
  const auto device = open_webgpu();
  for (const char* code : {"copy", "unpack_f32"}) {
    const gpu::Kernel kernel{.code = code, .constants = {1}, .takes_ranges = true};
    EXPECT_EQ(gpu::hal_of(*device).compile({&kernel, 1}).size(), 1);
  }
}

// Only a step that takes a software driver many seconds is divided.
TEST(WebGpu, DividesOneLongStepOnTensors) {
  if (!test::is_full_run()) GTEST_SKIP() << "only in a full run";
  constexpr int64_t kSide = 1792;
  midframe::Builder builder;
  builder.add_input("x", {kSide, kSide});
  builder.add_node("MatMul", {"x", "x"}, {"y"});
  builder.add_output("y");
  midframe::Runner runner(midframe::Device("webgpu"), midframe::Model(builder));
  const std::vector<float> x(kSide * kSide, 1);
  std::vector<float> y(x.size());
  int reports = 0;
  runner.run({midframe::tensor(runner.inputs()[0], x)}, {midframe::tensor(runner.outputs()[0], y)},
             {.progress = [](void* count, double /*done*/) { return ++*static_cast<int*>(count); },
              .progress_user = &reports});
  EXPECT_GT(reports, 5) << "progress is reported at the start, after each submission and at the end";
  EXPECT_EQ(std::ranges::count(y, static_cast<float>(kSide)), std::ssize(y));
}

TEST(WebGpu, RefusesABufferThatIsTooLarge) {
  test::expect_fault(Fault::kOutOfMemory, "exceeds the device's largest",
                     [] { open_webgpu()->create_buffer(size_t{1} << 40); });
}

}  // namespace
}  // namespace mf::webgpu

// What is particular to Vulkan: its pipeline cache, its compiling threads and its limits.
#include <fstream>
#include <numeric>
#include <random>
#include <ranges>

#include "backends/gpu/vulkan/cache_file.h"
#include "base/files.h"
#include "base/text.h"
#include "support/failures.h"
#include "support/public_devices.h"

namespace mf::test {
namespace {

class PipelineCache : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  // Returns the warnings.
  [[nodiscard]] std::vector<std::string> open_and_compile(uint32_t flags) const {
    std::vector<std::string> warnings;
    const midframe::Device device({.id = "vulkan",
                                   .flags = flags,
                                   .cache_directory = name.c_str(),
                                   .warning =
                                       [](void* list, const char* message) {
                                         static_cast<std::vector<std::string>*>(list)->emplace_back(message);
                                       },
                                   .warning_user = &warnings});
    const midframe::Denoiser denoiser(device, {.width = 1, .height = 1, .quality = MF_QUALITY_FAST});
    return warnings;
  }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / text("midframe-cache-", std::random_device()());
  std::string name = folder.string();
};

TEST_F(PipelineCache, IsWrittenUnlessSwitchedOffAndReplacedWhenDamaged) {
  EXPECT_TRUE(open_and_compile(MF_DEVICE_NO_CACHE).empty());
  EXPECT_FALSE(std::filesystem::exists(folder));
  EXPECT_TRUE(open_and_compile(0).empty());
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder);
  EXPECT_FALSE(vulkan::read_cache(file).empty());

  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(20) << "damage";
  EXPECT_TRUE(vulkan::read_cache(file).empty());
  EXPECT_TRUE(open_and_compile(0).empty());
  EXPECT_FALSE(vulkan::read_cache(file).empty());
}

TEST_F(PipelineCache, ThatCannotBeWrittenIsOneWarning) {
  std::ofstream(folder) << "a file where the folder should be";
  const std::vector<std::string> warnings = open_and_compile(0);
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_TRUE(warnings[0].starts_with("compiled kernels cannot be cached"));
}

TEST(VulkanKernels, AreCompiledOnTheHostsJobSystemWithinItsThreads) {
  size_t most_tasks = 0;
  const mf_parallel_for_fn in_turn = [](void* most, size_t count, mf_task_fn task, void* context) {
    *static_cast<size_t*>(most) = std::max(*static_cast<size_t*>(most), count);
    for (size_t index = 0; index < count; ++index) task(context, index);
  };
  const midframe::Device device(
      {.id = "vulkan", .threads = 3, .parallel_for = in_turn, .parallel_for_user = &most_tasks});
  const midframe::Denoiser denoiser(device, {.width = 1, .height = 1, .quality = MF_QUALITY_FAST});
  EXPECT_EQ(most_tasks, 3);
}

TEST(VulkanLimits, AreRefusedByName) {
  for (const Backend& gpu : all_backends() | std::views::drop(1)) {
    expect_failure(MF_ERROR_UNSUPPORTED, "the device can bind at most",
                   [&] { make_denoiser(gpu, {65536, 65536, 0}, {}); });
  }
  const Backend backend = all_backends().back();
  const midframe::Buffer buffer(open(backend), 100);
  mf_image image = midframe::image(buffer, 1, 1, 3);
  image.offset = 2;
  expect_failure(MF_ERROR_INVALID_ARGUMENT, "multiples of 4",
                 [&] { make_denoiser(backend, {1, 1}, {}).run({.input = &image, .output = &image}); });
}

TEST(VulkanBuffers, KeepMoreThanTheStagingHolds) {
  std::vector<uint32_t> written(3'000'001);
  std::iota(written.begin(), written.end(), 1);
  midframe::Buffer buffer(open(all_backends().back()), written.size() * 4 + 3);
  buffer.write(3, std::as_bytes(std::span(written)));
  std::vector<uint32_t> read(written.size());
  buffer.read(3, std::as_writable_bytes(std::span(read)));
  EXPECT_TRUE(read == written);
}

}  // namespace
}  // namespace mf::test

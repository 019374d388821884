// Devices on the driver of cli/faulty_vulkan.c.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "support/pictures.h"

namespace mf::test {

class FaultyGpu : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    const char* loader = std::getenv("MIDFRAME_VULKAN_LOADER");
    setenv("REAL_VULKAN_LOADER", loader != nullptr ? loader : "libvulkan.so.1", 0);
    setenv("MIDFRAME_VULKAN_LOADER", MIDFRAME_FAULTY_VULKAN, 1);
  }
  void TearDown() override {
    for (const char* name : faults_) unsetenv(name);
  }

  // Until the test ends.
  void set_fault(const char* name, const std::string& value = "1") {
    setenv(name, value.c_str(), 1);
    faults_.push_back(name);
  }
  void set_fault(const char* name, int64_t value) { set_fault(name, std::to_string(value)); }

  // Starts a new list of warnings.
  midframe::Device open(const char* id = "auto", uint32_t flags = 0) {
    warnings.clear();
    return midframe::Device({.id = id,
                             .flags = flags | MF_DEVICE_NO_MATRICES | MF_DEVICE_NO_CACHE,
                             .warning =
                                 [](void* list, const char* message) {
                                   static_cast<std::vector<std::string>*>(list)->emplace_back(message);
                                 },
                             .warning_user = &warnings});
  }

  std::vector<std::string> warnings;

 private:
  std::vector<const char*> faults_;
};

inline Picture random_picture(int width, int height, int channels = 3, unsigned seed = 1) {
  Picture picture{width, height, channels};
  std::minstd_rand random(seed);
  for (float& value : picture.values) value = static_cast<float>(random() % 1000) / 1000;
  return picture;
}

inline std::vector<float> floats_in(const midframe::Buffer& buffer, size_t count, size_t first = 0) {
  std::vector<float> values(count);
  buffer.read(first * sizeof(float), std::as_writable_bytes(std::span(values)));
  return values;
}

// The GPU computes nothing here, so a right result can only be the CPU's.
class Fallback : public FaultyGpu {
 protected:
  void SetUp() override { set_fault("VULKAN_IDLE"); }
  void lose_the_gpu() { set_fault("VULKAN_LOSE_AT"); }

  void expect_one_warning(const std::string& cause) const {
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_TRUE(warnings[0].starts_with("using the CPU")) << warnings[0];
    EXPECT_NE(warnings[0].find(cause), std::string::npos) << warnings[0];
  }

  const Picture noisy = random_picture(48, 32);
};

// Calls a counter of the driver's.
inline int64_t counted(const char* name) {
  void* const driver = dlopen(MIDFRAME_FAULTY_VULKAN, RTLD_NOW);
  const uint64_t count = reinterpret_cast<uint64_t (*)()>(dlsym(driver, name))();
  dlclose(driver);
  return static_cast<int64_t>(count);
}

// The `progress_user` is a vector of doubles.
inline int32_t keep_fraction(void* list, double fraction) {
  static_cast<std::vector<double>*>(list)->push_back(fraction);
  return 1;
}

// `layers` 3x3 convolutions, each of which gives every channel the mean of all that it sees.
inline midframe::Model blurring_model(int layers, int64_t channels, int64_t middle, int64_t side = -1) {
  midframe::Builder builder;
  builder.add_input("0", {1, channels, side, side});
  for (int layer = 0; layer < layers; ++layer) {
    const int64_t from = layer == 0 ? channels : middle;
    const int64_t to = layer + 1 == layers ? channels : middle;
    const std::string weights = "w" + std::to_string(layer);
    builder.add_weight(weights, {to, from, 3, 3}, std::vector(to * from * 9, 1.0F / (from * 9)).data());
    builder.add_node("Conv", {std::to_string(layer), weights}, {std::to_string(layer + 1)},
                     {{"pads", {1, 1, 1, 1}}});
  }
  builder.add_output(std::to_string(layers));
  return midframe::Model(builder);
}

}  // namespace mf::test

// Real renders, and the measures that compare them.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <midframe/midframe.hpp>
#include <vector>

namespace mf::test {

struct Picture {
  int width = 0;
  int height = 0;
  int channels = 3;
  std::vector<float> values = std::vector<float>(static_cast<size_t>(width) * height * channels);

  [[nodiscard]] mf_image image() const { return midframe::image(values.data(), width, height, channels); }
  [[nodiscard]] float& at(int x, int y, int channel) {
    return values[(static_cast<size_t>(y) * width + x) * channels + channel];
  }
  [[nodiscard]] Picture crop(int left, int top, int crop_width, int crop_height) const;
};

struct Render {
  Picture colour;
  Picture albedo;
  Picture normal;

  [[nodiscard]] Render crop(int left, int top, int width, int height) const {
    return {colour.crop(left, top, width, height), albedo.crop(left, top, width, height),
            normal.crop(left, top, width, height)};
  }
};

// $MIDFRAME_SOURCE_DIR, or else the current folder.
std::filesystem::path source_folder();
// The data beside the checkout, or in $MIDFRAME_TEST_DATA.
std::filesystem::path shared_data();
bool is_full_run();

// A test that needs shared_data() is skipped without it, except in CI.
#define REQUIRE_SHARED_DATA()                                                            \
  if (!std::filesystem::exists(::mf::test::shared_data())) {                             \
    ASSERT_EQ(std::getenv("CI"), nullptr) << ::mf::test::shared_data() << " is missing"; \
    GTEST_SKIP() << ::mf::test::shared_data() << " is missing";                          \
  }

Render read_cycles(const std::filesystem::path& path);
// examples/noisy.exr, 224x128, which needs no shared data.
Render example_render();
Picture read_rgb(const std::filesystem::path& path);
// The colour stays sRGB-encoded.
Render read_spheres();

// Open Image Denoise's acceptance measure.
struct Difference {
  double mean = 0;
  int outliers = 0;
};
Difference difference(const Picture& actual, const Picture& expected);

// On sRGB-encoded values clipped to [0, 1].
double psnr(const Picture& actual, const Picture& expected);

}  // namespace mf::test

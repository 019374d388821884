// The benchmark's check has to be able to fail.
#include "bench/output_check.h"

#include <limits>

#include "bench/scene.h"
#include "bench/statistics.h"
#include "fixtures.h"

namespace midframe::tool {
namespace {

using testing::HasSubstr;

constexpr int kOutputWidth = 400;
constexpr int kOutputHeight = 150;
constexpr size_t kMiddle = (kOutputHeight / 2 * kOutputWidth + kOutputWidth / 2) * size_t{3};

std::vector<float> render(Float3 ScenePixel::* field,
                          const Window& window = {0, 0, kOutputWidth, kOutputHeight}) {
  std::vector<float> values;
  for (int y = window.y; y < window.y + window.height; ++y) {
    for (int x = window.x; x < window.x + window.width; ++x) {
      const Float3 pixel = scene_pixel(x, y, kOutputWidth, kOutputHeight).*field;
      values.insert(values.end(), pixel.begin(), pixel.end());
    }
  }
  return values;
}

std::string failure_of(const std::vector<float>& output) {
  OutputCheck check(kOutputWidth, kOutputHeight);
  check.add_rows(output);
  return check.judge(render(&ScenePixel::converged, check.reference_window())).failure;
}

TEST(OutputCheck, PassesTheNoiseFreeSceneAndFailsTheNoisyOne) {
  EXPECT_EQ(failure_of(render(&ScenePixel::converged)), "");
  EXPECT_THAT(failure_of(render(&ScenePixel::color)), HasSubstr("where the input's was"));
}

TEST(OutputCheck, FindsOneUnwrittenValue) {
  std::vector<float> output = render(&ScenePixel::converged);
  output.back() = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(failure_of(output), HasSubstr("1 values are unwritten"));
}

TEST(OutputCheck, FindsOneOutlierAndASlightBias) {
  std::vector<float> output = render(&ScenePixel::converged);
  output[kMiddle] += 1;
  EXPECT_THAT(failure_of(output), HasSubstr("with 1 outliers"));
  output = render(&ScenePixel::converged);
  for (float& value : output) value *= 0.99F;
  EXPECT_THAT(failure_of(output), HasSubstr("with 0 outliers"));
}

TEST(Scene, NoiseAveragesToTheConvergedPicture) {
  // Fireflies dominate the variance: one sample's deviation is about 3 times the mean, so this many leave
  // 0.3%.
  constexpr int kSeeds = 250'000;
  for (const int x : {5, 40, 66}) {
    double sum = 0;
    for (int seed = 0; seed < kSeeds; ++seed)
      sum += scene_pixel(x, 60, kOutputWidth, kOutputHeight, seed).color[1];
    EXPECT_NEAR(sum / kSeeds / scene_pixel(x, 60, kOutputWidth, kOutputHeight).converged[1], 1, 0.015);
  }
}

TEST(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({4, 1, 3}, 0), 1);
  EXPECT_EQ(quantile({7}, 0.9), 7);
}

}  // namespace
}  // namespace midframe::tool

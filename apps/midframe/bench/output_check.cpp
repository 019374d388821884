#include "bench/output_check.h"

#include <algorithm>
#include <cmath>

#include "bench/scene.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

// A crop gives the frame's own result when it starts on a multiple of the networks' coarsest cell and has a
// margin of the large network's reach.
constexpr int kAlignment = 16;
constexpr int kMargin = 96;
// Larger than any kernel's tile, and done by one core in about a second.
constexpr int kCropSide = 128;

// The networks leave under a third of the scene's noise. In a thumbnail they have too little to go on.
constexpr double kMaxNoiseLeft = 0.5;
constexpr int kLeastSideToJudgeNoise = 32;

double squared_difference(float value, float converged) {
  const double difference = value / (1 + std::abs(value)) - converged / (1 + converged);
  return difference * difference;
}

// In the middle, which is where a tiled run is most likely to have a seam.
int crop_start(int side) { return std::max(side - kCropSide, 0) / 2 / kAlignment * kAlignment; }

}  // namespace

OutputCheck::OutputCheck(int width, int height)
    : frame_{0, 0, width, height},
      crop_{crop_start(width), crop_start(height), std::min(kCropSide, width), std::min(kCropSide, height)} {
  const int left = std::max(crop_.x - kMargin, 0);
  const int top = std::max(crop_.y - kMargin, 0);
  reference_window_ = {left, top, std::min(crop_.x + crop_.width + kMargin, width) - left,
                       std::min(crop_.y + crop_.height + kMargin, height) - top};
}

void OutputCheck::add_rows(std::span<const float> rows) {
  const size_t row_floats = frame_.width * size_t{3};
  for (; !rows.empty(); rows = rows.subspan(row_floats), ++next_row_) {
    for (int x = 0; x < frame_.width; ++x) {
      const ScenePixel pixel = scene_pixel(x, next_row_, frame_.width, frame_.height);
      for (int c = 0; c < 3; ++c) {
        const float value = rows[x * 3 + c];
        if (!std::isfinite(value)) ++non_finite_values_;
        input_squares_ += squared_difference(pixel.color[c], pixel.converged[c]);
        output_squares_ += squared_difference(value, pixel.converged[c]);
      }
    }
    if (next_row_ >= crop_.y && next_row_ < crop_.y + crop_.height) {
      const std::span<const float> inside = rows.subspan(crop_.x * size_t{3}, crop_.width * size_t{3});
      crop_values_.insert(crop_values_.end(), inside.begin(), inside.end());
    }
  }
}

Discrepancy OutputCheck::compare_crop(std::span<const float> reference) const {
  Discrepancy discrepancy;
  const size_t row_floats = crop_.width * size_t{3};
  for (size_t i = 0; i < crop_values_.size(); ++i) {
    const size_t row = crop_.y - reference_window_.y + i / row_floats;
    const double expected =
        reference[(row * reference_window_.width + crop_.x - reference_window_.x) * 3 + i % row_floats];
    discrepancy.add(crop_values_[i], expected);
  }
  return discrepancy;
}

CheckFigures OutputCheck::judge(std::span<const float> reference) const {
  const auto count = static_cast<double>(frame_.pixel_count() * 3);
  const Discrepancy crop = compare_crop(reference);
  CheckFigures figures{.non_finite_values = non_finite_values_,
                       .input_error = std::sqrt(input_squares_ / count),
                       .output_error = std::sqrt(output_squares_ / count),
                       .crop_error = crop.mean_error(),
                       .crop_outliers = crop.outliers()};
  const bool judges_noise = std::min(frame_.width, frame_.height) >= kLeastSideToJudgeNoise;
  if (figures.non_finite_values > 0) {
    figures.failure = text(figures.non_finite_values, " values are unwritten or not finite");
  } else if (judges_noise && figures.output_error > kMaxNoiseLeft * figures.input_error) {
    figures.failure =
        text("its error is ", figures.output_error, " where the input's was ", figures.input_error);
  } else if (!crop.passes()) {
    figures.failure = text("a crop differs from the CPU's result by ", figures.crop_error,
                           " on average, with ", figures.crop_outliers, " outliers");
  }
  return figures;
}

}  // namespace midframe::tool

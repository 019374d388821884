// A time means nothing unless the work was done. This judges a denoised frame of the benchmark's scene.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "image/image.h"
#include "support/acceptance.h"

namespace midframe::tool {

struct CheckFigures {
  uint64_t non_finite_values = 0;
  // Against the noise-free scene: root mean square, after the tone curve v / (1 + v).
  double input_error = 0;
  double output_error = 0;
  // Against the reference, as a Discrepancy counts them.
  double crop_error = 0;
  uint64_t crop_outliers = 0;
  std::string failure = {};  // empty when the check passed
};

class OutputCheck {
 public:
  OutputCheck(int width, int height);

  // Takes whole RGB rows of the output, from the top down.
  void add_rows(std::span<const float> rows);

  // The part of the frame to denoise again elsewhere, with the same input scale.
  [[nodiscard]] const Window& reference_window() const { return reference_window_; }
  // `reference` is the result of that, as packed RGB.
  [[nodiscard]] CheckFigures judge(std::span<const float> reference) const;

 private:
  [[nodiscard]] Discrepancy compare_crop(std::span<const float> reference) const;

  Window frame_;
  Window crop_;
  Window reference_window_;
  int next_row_ = 0;
  uint64_t non_finite_values_ = 0;
  double input_squares_ = 0;
  double output_squares_ = 0;
  std::vector<float> crop_values_;
};

}  // namespace midframe::tool

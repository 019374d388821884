// Open Image Denoise's acceptance test, which compares a result a with a reference r value by value.
#pragma once

#include <cmath>
#include <cstdint>

namespace midframe::tool {

// A result passes with a mean error of at most this, and no outliers.
constexpr float kMaxMeanError = 0.003F;

class Discrepancy {
 public:
  void add(double result, double reference) {
    const double difference = std::abs(result - reference);
    const double error = difference / (std::abs(result) + std::abs(reference) + kErrorFloor);
    summed_error_ += error;
    ++count_;
    if (difference > kOutlierDifference && error > kOutlierError) ++outliers_;
  }

  // The mean of |a - r| / (|a| + |r| + kErrorFloor).
  [[nodiscard]] double mean_error() const { return summed_error_ / static_cast<double>(count_); }
  [[nodiscard]] uint64_t outliers() const { return outliers_; }
  // False if any value is not finite.
  [[nodiscard]] bool passes(float max_mean_error = kMaxMeanError) const {
    return outliers_ == 0 && mean_error() <= max_mean_error;
  }

 private:
  static constexpr double kErrorFloor = 0.01;
  static constexpr double kOutlierDifference = 0.02;
  static constexpr double kOutlierError = 0.05;

  double summed_error_ = 0;
  uint64_t count_ = 0;
  uint64_t outliers_ = 0;
};

}  // namespace midframe::tool

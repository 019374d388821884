// A denoise graph planned for one device, and the checks and copies around each run of it.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "denoise/settings.h"
#include "denoise/sized_denoise.h"
#include "runtime/profile.h"

namespace mf {

constexpr std::array kDenoiseInputNames{"input", "albedo", "normal"};

struct DenoiseJob {
  std::vector<Image> inputs;  // The main image, then the guides.
  Image output;
  float input_scale = 0;  // 0: automatic.
  bool profile = false;
  std::function<bool(double)> keep_going = [](double) { return true; };
};

struct DenoiseResult {
  RunReport report;
  float input_scale = 1;
};

// For images that must all have this size.
void check_denoise_job(const DenoiseSettings& settings, std::span<const Image> inputs, const Image& output,
                       float input_scale, Extent size);

// One job at a time.
class Denoiser {
 public:
  Denoiser(std::shared_ptr<Device> device, DenoiseSettings settings);

  void check(const DenoiseJob& job) const {
    check_denoise_job(settings_, job.inputs, job.output, job.input_scale, settings_.extent);
  }
  // The job has passed check().
  DenoiseResult run(const DenoiseJob& job);

  [[nodiscard]] const DenoiseSettings& settings() const { return settings_; }
  [[nodiscard]] const Plan& plan() const { return sized_->plan(); }
  [[nodiscard]] const std::shared_ptr<SizedDenoise>& sized() const { return sized_; }
  [[nodiscard]] uint64_t memory_bytes() const { return sized_->runner().memory_bytes(); }
  [[nodiscard]] const std::vector<StepProfile>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<double>& step_seconds() const { return step_seconds_; }
  [[nodiscard]] std::span<double> step_seconds() { return step_seconds_; }

 private:
  Image copy_aside(Image image, InputCopy& spare);

  std::shared_ptr<Device> device_;
  bool reads_host_memory_;
  DenoiseSettings settings_;
  std::shared_ptr<SizedDenoise> sized_;
  std::vector<StepProfile> steps_;
  std::vector<double> step_seconds_;
  InputCopyPool::User spares_;
};

}  // namespace mf

// A denoise graph planned for one device, and the checks and copies around each run of it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "denoise/settings.h"
#include "runtime/device.h"
#include "runtime/profile.h"

namespace mf {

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

// One job at a time.
class Denoiser {
 public:
  Denoiser(std::shared_ptr<Device> device, DenoiseSettings settings);

  void check(const DenoiseJob& job) const;
  // The job has passed check().
  DenoiseResult run(const DenoiseJob& job);

  [[nodiscard]] const DenoiseSettings& settings() const { return settings_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] uint64_t memory_bytes() const { return runner_->memory_bytes(); }
  [[nodiscard]] const std::vector<StepProfile>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<double>& step_seconds() const { return step_seconds_; }

 private:
  // Holds an input that the output overlaps.
  struct Spare {
    std::vector<std::byte> host;
    std::shared_ptr<Buffer> buffer;
  };

  Image copy_aside(Image image, Spare& spare);

  std::shared_ptr<Device> device_;
  bool reads_host_memory_;
  DenoiseSettings settings_;
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Runner> runner_;
  std::vector<StepProfile> steps_;
  std::vector<double> step_seconds_;
  std::vector<Spare> spares_;
};

}  // namespace mf

// The denoiser's jobs: their checks, and how they bind to its graph.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "effects/denoise/settings.h"
#include "runtime/instance.h"

namespace mf {

constexpr std::array kDenoiseInputNames{"input", "albedo", "normal"};

struct DenoiseJob {
  std::vector<Image> inputs;  // The main image, then the guides.
  Image output;
  float input_scale = 0;  // 0: automatic.
  bool profile = false;
  std::function<bool(double)> keep_going = [](double) { return true; };
};

// The images are borrowed.
struct FrameDenoiseJob {
  std::array<Image, 3> inputs;  // The main image, then as many guides as the denoiser has.
  Image output;
  float input_scale = 0;
  std::optional<Image> exposure;
  bool profile = false;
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
  Denoiser(const std::shared_ptr<Device>& device, DenoiseSettings settings);

  void check(const DenoiseJob& job) const {
    check_denoise_job(settings_, job.inputs, job.output, job.input_scale, settings_.extent);
  }
  // The job has passed check().
  DenoiseResult run(const DenoiseJob& job);

  // On a device that has frames. These two return false, and do nothing, while there is no plan for the size.
  [[nodiscard]] bool record(gpu::Encoder& commands, const FrameDenoiseJob& job);
  [[nodiscard]] bool start_slices(const FrameDenoiseJob& job);
  void prepare(Extent size, bool waits) { instance_.plans().prepare(size, waits); }

  [[nodiscard]] const DenoiseSettings& settings() const { return settings_; }
  [[nodiscard]] Instance& instance() { return instance_; }

 private:
  Image copy_aside(Image image, InputCopy& spare);
  std::shared_ptr<Executable> find_plan(const FrameDenoiseJob& job);
  FrameJob bind(const FrameDenoiseJob& job, const Executable& plan);

  bool reads_host_memory_;
  DenoiseSettings settings_;
  Instance instance_;
  // Of the latest recording.
  std::vector<Binding> bindings_;
  Conversion exposure_;
  InputCopyPool::User spares_;
};

}  // namespace mf

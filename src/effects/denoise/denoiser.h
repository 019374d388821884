// How a denoiser's jobs bind to its graphs.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "effects/denoise/denoise_job.h"
#include "effects/denoise/frame_window.h"
#include "runtime/instance.h"

namespace mf {

// One job at a time.
class Denoiser {
 public:
  Denoiser(const std::shared_ptr<Device>& device, const DenoiseSettings& settings)
      : Denoiser(device, settings, load_networks(settings)) {}

  void check(const DenoiseJob& job) const;
  // The job has passed check().
  DenoiseResult run(const DenoiseJob& job);

  // On a device that has frames. These two return false, and do nothing, while there is no plan for the size.
  [[nodiscard]] bool record(gpu::Encoder& commands, const FrameDenoiseJob& job);
  [[nodiscard]] bool start_slices(const FrameDenoiseJob& job);
  void prepare(Extent size, bool waits) { instance_.plans().prepare(size, waits); }

  [[nodiscard]] const DenoiseSettings& settings() const { return settings_; }
  [[nodiscard]] Instance& instance() { return instance_; }
  // instance(), and then a window's other instances in the order in which they run.
  [[nodiscard]] std::vector<const Instance*> instances() const;
  [[nodiscard]] uint64_t memory_bytes() const;
  [[nodiscard]] History history();

 private:
  // Of the frame that a causal history comes from.
  struct PreviousFrame {
    Extent size;
    std::array<float, 2> jitter;
  };

  Denoiser(const std::shared_ptr<Device>& device, const DenoiseSettings& settings,
           const DenoiseNetworks& networks);

  [[nodiscard]] size_t input_count() const { return 1 + settings_.guide_count; }
  // These bind what follows the requested scale and the inputs.
  void bind_causal(std::span<Binding> bindings, const TemporalInput& input, const Image& output) const;
  DenoiseResult run_in_window(const DenoiseJob& job, std::span<Binding> bindings);
  Image copy_aside(Image image, InputCopy& spare);
  std::shared_ptr<Executable> find_plan(const FrameDenoiseJob& job);
  FrameJob bind(const FrameDenoiseJob& job, const Executable& plan);

  bool reads_host_memory_;
  DenoiseSettings settings_;
  Instance instance_;
  std::optional<PreviousFrame> previous_;
  std::unique_ptr<FrameWindow> window_;
  // Of the latest recording.
  std::vector<Binding> bindings_;
  Conversion exposure_;
  InputCopyPool::User spares_;
};

}  // namespace mf

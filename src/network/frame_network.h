// A runner that records into the host's frames: at any size, with images for tensors, whole or in ranges.
#pragma once

#include <optional>
#include <string_view>

#include "network/network.h"
#include "runtime/outcome_log.h"
#include "runtime/shape_cache.h"

namespace mf {

// What a job brings for one input or output: borrowed memory, a borrowed image, or neither.
struct FrameTensor {
  TensorMemory memory;
  std::optional<Conversion> conversion;  // Its value and shape are filled in here.

  [[nodiscard]] bool is_given() const { return conversion || memory.borrowed.handle != 0; }
};

struct FrameRun {
  Extent size;  // Empty for the shapes that the network was made with.
  size_t first_step = 0;
  size_t step_count = 0;  // 0: all that remain.
  bool profile = false;
};

// For one thread at a time, apart from prepare() and network_for(). Only those allocate or wait.
class FrameNetwork {
 public:
  // The device has frames. `network` was made from the three before it, and outlives this.
  FrameNetwork(const std::shared_ptr<Device>& device, const std::shared_ptr<const Model>& model,
               const StepOptions& steps, Network& network);

  void prepare(Extent size, bool waits);
  void forget_other_sizes() { plans_.clear(); }
  std::shared_ptr<const Network> network_for(Extent size);

  // A job is begun, given its tensors, and recorded. While there is no plan for its size, that does nothing
  // and returns false.
  void begin_job();
  FrameTensor& tensor(std::string_view name, bool is_output);
  [[nodiscard]] bool record(void* commands, const FrameRun& run);
  // After other work of the network, a run in ranges cannot go on.
  void abandon_ranges() { progress_ = {}; }

  OutcomeLog& outcomes() { return outcomes_; }

 private:
  struct Sized;
  // Where a run in ranges has got to.
  struct Progress {
    std::shared_ptr<Sized> sized;
    Extent size;
    size_t next_step = 0;
  };

  [[nodiscard]] bool is_own_size(Extent size) const;
  [[nodiscard]] NetworkSettings settings_for(Extent size, const StepOptions& steps) const;
  void bind(Sized& sized);
  void check_overlaps(const Sized& sized) const;

  const Network& network_;
  // For each input, its shape as an image if its height and width are free.
  std::vector<std::optional<PictureShape>> free_pictures_;
  std::shared_ptr<Sized> own_;
  std::vector<FrameTensor> given_;  // The inputs, then the outputs.
  std::vector<Binding> bindings_;
  std::vector<Conversion> conversions_;
  Progress progress_;
  OutcomeLog outcomes_;
  ShapeCache<Sized> plans_;
};

}  // namespace mf

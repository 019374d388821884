// A denoiser that records into the host's frames, at any size, whole or a slice at a time.
#pragma once

#include <array>
#include <optional>

#include "denoise/denoiser.h"
#include "runtime/frames.h"
#include "runtime/shape_cache.h"

namespace mf {

// The images are borrowed.
struct FrameDenoiseJob {
  std::array<Image, 3> inputs;  // The main image, then as many guides as the denoiser has.
  Image output;
  float input_scale = 0;
  std::optional<Image> exposure;
  bool profile = false;
};

struct SliceReport {
  std::span<const Rect> recorded;
  std::span<const Rect> finished;
  double fraction = 0;
  bool is_finished = false;
  double expected_seconds = 0;
};

// For one thread at a time, apart from prepare(). Only that allocates or waits.
class FrameDenoiser {
 public:
  // The device has frames. Both outlive this.
  FrameDenoiser(Device& device, Denoiser& denoiser);

  void prepare(Extent size, bool waits);
  void forget_other_sizes() { plans_.clear(); }

  // These two return false, and do nothing, while there is no plan for the size.
  [[nodiscard]] bool record(void* commands, const FrameDenoiseJob& job);
  [[nodiscard]] bool start_slices(const FrameDenoiseJob& job);
  SliceReport record_slice(void* commands, double budget_seconds);
  void abort_slices() { sliced_.reset(); }
  void refuse_while_slicing() const;

  [[nodiscard]] size_t most_reported_tiles() const { return 2 * tiles_.capacity(); }
  OutcomeLog& outcomes() { return outcomes_; }

 private:
  struct SlicedJob {
    FrameDenoiseJob job;
    std::shared_ptr<SizedDenoise> sized;
    Slicer::Position position;
    bool has_started = false;
  };

  std::shared_ptr<SizedDenoise> plan_for(const FrameDenoiseJob& job);
  std::shared_ptr<SizedDenoise> find_plan(Extent size);
  void build_ahead(Extent size, const SizedDenoise* serving);
  Recording describe(const FrameDenoiseJob& job, SizedDenoise& sized);
  void record_next_slice(void* commands, double budget_seconds, SliceReport& report);

  Denoiser& denoiser_;
  std::shared_ptr<const FrameClock> clock_;
  double assumed_effort_a_second_;
  OutcomeLog outcomes_;
  std::vector<Binding> bindings_;
  Conversion exposure_;
  Extent latest_size_;
  Extent requested_size_;            // Of the latest plan that a recording asked for.
  bool is_short_of_memory_ = false;  // A build has failed, so later ones leave no room to grow.
  std::optional<SlicedJob> sliced_;
  // The output's tiles from those last reported as finished on, and the frame of each.
  std::vector<Rect> tiles_;
  std::vector<uint64_t> tile_frames_;
  size_t reported_tiles_ = 0;
  ShapeCache<SizedDenoise> plans_;
};

}  // namespace mf

// A plan's work as commands in the host's own command buffer, with no word of any graphics API.
#pragma once

#include <array>
#include <limits>
#include <span>

#include "runtime/device.h"

namespace mf {

namespace gpu {
class Encoder;
}

// How a tensor's elements form an image.
struct PictureShape {
  Extent extent;
  int channels = 1;
  bool channels_are_last = false;
};

// Fills an input from an image before the first step, or an image from an output after the last.
struct Conversion {
  int value = 0;  // Among the plan's: a bound tensor, or a dense value of one element a plane.
  PictureShape shape;
  Image image;
  std::array<float, 4> scale{1, 1, 1, 1};
  std::array<float, 4> bias{};
  bool must_be_positive = false;  // Anything else, infinity too, becomes 1.
};

// Fills a buffer of the host's from a bound output, after the last step.
struct TensorCopy {
  int value = 0;  // Among the plan's.
  TensorMemory target;
};

// How long something should take is a fixed time for each launch, and a time for each unit of cost.
struct Load {
  double cost = 0;
  int launches = 0;

  Load& operator+=(const Load& other) {
    cost += other.cost;
    launches += other.launches;
    return *this;
  }
};

Load load_of(const Scheduler& scheduler, const Tile& tile, std::span<const Launch> launches);

struct StepRange {
  int first = 0;
  int end = std::numeric_limits<int>::max();

  [[nodiscard]] bool holds(int step) const { return step >= first && step < end; }
};

// One job, or a part of it. Images are the host's; tensors are the host's or in the device's buffers.
struct Recording {
  std::span<const Binding> bindings;
  std::span<const Conversion> conversions;
  std::span<const int> cleared;  // Bindings of tensors that are filled with zeros before the first step.
  std::span<const TensorCopy> copies;
  Scheduler* scheduler = nullptr;  // At the job's size.
  std::span<const Tile> tiles;
  StepRange steps;  // The launches of other steps are left out.
  bool starts_job = true;
  bool ends_job = true;
  // Whether this range of steps needs values that an earlier range left in scratch memory.
  bool continues_in_scratch = false;
  bool profile = false;
};

// Calls `visit` with each launch that the recording has.
template <class Visit>
Load for_each_launch(const Recording& recording, const Visit& visit) {
  Scheduler& scheduler = *recording.scheduler;
  Load load;
  for (const Tile& tile : recording.tiles) {
    const Segment& segment = scheduler.plan().segments[tile.segment];
    if (segment.end() <= recording.steps.first || segment.first() >= recording.steps.end) continue;
    const std::span<const Launch> launches = scheduler.launches(tile);
    load += load_of(scheduler, tile, launches);
    for (const Launch& launch : launches) {
      if (recording.steps.holds(launch.step)) visit(launch);
    }
  }
  return load;
}

struct Outcome {
  uint64_t frame = 0;
  Load load;
  double seconds = 0;
  bool starts_job = false;
  const Plan* plan = nullptr;  // Only to compare: it may be gone.
  size_t profiled_steps = 0;   // Its plan's count of steps, if it was profiled.
  // Each timed stretch of it, with its step or -1.
  std::span<const int> lap_steps;
  std::span<const double> lap_seconds;
  uint64_t repaired_pixels = 0;  // In the job so far.
  float first_dense_output = 0;
};

// For one thread at a time.
class Recorder {
 public:
  virtual ~Recorder() = default;
  // Fails, naming the image or tensor, on one that the device cannot use.
  virtual void check(const Recording& recording) = 0;
  // Neither allocates nor waits, and fails only before the first command.
  virtual void record(gpu::Encoder& commands, const Recording& recording) = 0;
  // The oldest unread outcome, of any sibling, whose frame has finished; or null. One whose ring entry was
  // reused is lost. Valid until the next call.
  virtual const Outcome* next_outcome() = 0;
  // As for InFrames. The first of several siblings answers for what they share.
  virtual void note_pending() noexcept = 0;
  virtual void wait_for_gpu() noexcept = 0;
};

}  // namespace mf

// A plan's work as commands in the host's own command buffer. The denoiser, the upscaler and graphs all
// record through this, and know no graphics API.
#pragma once

#include <array>
#include <limits>
#include <span>

#include "runtime/device.h"
#include "runtime/picture_shape.h"

namespace mf {

// Fills an input from an image before the first step, or an image from an output after the last.
struct Conversion {
  int value = 0;  // Among the plan's: a bound tensor, or the result of op::Exposure.
  PictureShape shape;
  Image image;
  std::array<float, 4> scale{1, 1, 1, 1};
  std::array<float, 4> bias{};
  bool must_be_positive = false;  // Anything else, infinity too, becomes 1.
};

// The index of an effect's op::Exposure.
int exposure_step(const Plan& plan);
// From the first pixel of an image into the scale of that step's result.
Conversion exposure_conversion(const Plan& plan, Image image);

// How long something should take is a fixed time for each launch, and a time for each unit of effort.
struct Load {
  double effort = 0;
  int launches = 0;

  Load& operator+=(const Load& other) {
    effort += other.effort;
    launches += other.launches;
    return *this;
  }
};

Load load_of(const Plan& plan, const Tile& tile, std::span<const Launch> launches);

// One job, or a part of it. Images are borrowed; tensors are borrowed or in the device's buffers.
struct Recording {
  std::span<const Binding> bindings;
  std::span<const Tile> tiles;
  // The launches of other steps are left out.
  int first_step = 0;
  int end_step = std::numeric_limits<int>::max();
  std::span<const Conversion> conversions;
  bool starts_job = true;
  bool ends_job = true;
  // Whether the job goes on with more than images and dense values, which are kept out of scratch memory.
  bool continues_in_scratch = false;
  bool profile = false;
};

// Calls `visit` with each launch that the recording has.
template <class Visit>
Load for_each_launch(const Plan& plan, Scheduler& scheduler, const Recording& recording, const Visit& visit) {
  Load load;
  for (const Tile& tile : recording.tiles) {
    const Stage& stage = plan.stages[tile.stage];
    if (stage.end() <= recording.first_step || stage.first() >= recording.end_step) continue;
    const std::span<const Launch> launches = scheduler.launches(tile);
    load += load_of(plan, tile, launches);
    for (const Launch& launch : launches) {
      if (launch.step >= recording.first_step && launch.step < recording.end_step) visit(launch);
    }
  }
  return load;
}

struct Outcome {
  uint64_t frame = 0;
  Load load;
  double seconds = 0;
  bool starts_job = false;
  std::span<const double> step_seconds;  // Empty unless it was profiled.
  uint64_t repaired_pixels = 0;          // In the job so far.
  float first_dense_output = 0;
};

// For one thread at a time.
class Recorder {
 public:
  virtual ~Recorder() = default;
  // Fails, naming the image or tensor, on one that the device cannot use.
  virtual void check(const Recording& recording) = 0;
  // Neither allocates nor waits, and fails only before the first command.
  virtual void record(void* commands, const Recording& recording) = 0;
  // Each recording's once its frame has finished, oldest first, unless a later one has needed its room.
  // Valid until the next call.
  virtual const Outcome* next_outcome() = 0;
};

}  // namespace mf

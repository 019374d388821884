// Command buffers for the frames in flight, each with timestamps, and the frame numbers that Midframe is
// told.
#pragma once

#include <array>
#include <vector>

#include "host/gpu.h"

namespace midframe::host {

class FrameRing {
 public:
  static constexpr size_t kFramesInFlight = 3;

  // The device may be null.
  FrameRing(const Gpu& gpu, mf_device* device);
  ~FrameRing();
  FrameRing(const FrameRing&) = delete;
  FrameRing& operator=(const FrameRing&) = delete;

  // Waits until the oldest frame has finished, and takes its place.
  VkCommandBuffer begin();
  // Of the frame that was begun, counted from 1.
  [[nodiscard]] uint64_t number() const { return number_; }
  // Marks the moment when everything before has finished.
  void timestamp();
  // A frame that is not submitted is discarded.
  void submit(VkSemaphore wait = VK_NULL_HANDLE, VkSemaphore signal = VK_NULL_HANDLE);
  // Waits for all frames.
  void finish();

  // From each timestamp to the next, in the frame whose place the latest begin() took.
  [[nodiscard]] const std::vector<double>& finished_seconds() const { return finished_seconds_; }

 private:
  struct Frame {
    Object<VkCommandPool> pool;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    Object<VkFence> fence;
    Object<VkQueryPool> queries;
    uint32_t timestamp_count = 0;
    bool is_in_flight = false;
    bool has_run = false;
  };

  Frame& current() { return frames_.at(number_ % kFramesInFlight); }
  void wait(Frame& frame);
  void read_times(const Frame& frame);

  const Gpu& gpu_;
  mf_device* device_;
  std::array<Frame, kFramesInFlight> frames_;
  uint64_t number_ = 0;
  std::vector<double> finished_seconds_;
};

}  // namespace midframe::host

// The GPU that "auto" chose, and the CPU that takes over what it cannot do. Everything made from one such
// device shares this: see movable.h for effects, and mirrored_buffer.h for buffers.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "api/fallback/pending_results.h"
#include "base/error.h"
#include "runtime/device.h"

namespace mf::api {

// Whether the same work might succeed on the CPU.
inline bool may_be_the_gpus_fault(const Error& error) {
  return error.fault() == Fault::kOutOfMemory || error.fault() == Fault::kDevice ||
         error.fault() == Fault::kUnsupported;
}

// Safe to use from several threads.
class Fallback {
 public:
  using OpenCpu = std::function<std::shared_ptr<Device>()>;

  Fallback(std::shared_ptr<Device> gpu, OpenCpu open_cpu, Warn warn)
      : gpu_(std::move(gpu)), open_cpu_(std::move(open_cpu)), warn_(std::move(warn)) {}

  [[nodiscard]] const std::shared_ptr<Device>& gpu() const { return gpu_; }
  [[nodiscard]] PendingResults& results() { return results_; }
  // Opened on first use, since it starts threads.
  std::shared_ptr<Device> cpu();
  // Where an effect was last made or moved to; the CPU once the GPU has been given up.
  std::shared_ptr<Device> latest() { return is_given_up_ || latest_is_cpu_ ? cpu() : gpu_; }
  void note_placement(bool is_on_gpu) { latest_is_cpu_ = !is_on_gpu; }

  // The driver has failed, so nothing new goes to the GPU. What already works there may stay.
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }
  // It failed in the middle of work, so nothing stays, and its memory is not to be trusted.
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  // Both warn, if they are the first.
  void give_up(const Error& cause);
  void note_loss(const Error& cause);
  // Warns that one effect is more than the GPU can hold or run.
  void warn_of_move(const char* effect, const Error& cause) const;

 private:
  std::shared_ptr<Device> gpu_;
  OpenCpu open_cpu_;
  Warn warn_;
  std::mutex mutex_;
  std::shared_ptr<Device> cpu_;
  std::atomic<bool> latest_is_cpu_ = false;
  std::atomic<bool> is_given_up_ = false;
  std::atomic<bool> is_lost_ = false;
  PendingResults results_{*this};
};

}  // namespace mf::api

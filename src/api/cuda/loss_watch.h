// CUDA does not notice when Vulkan's device is lost, so its streams would wait for ever. A thread of ours
// looks after unfinished jobs and lets those streams go on, even while the host waits in CUDA's own calls.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/cuda/context.h"
#include "backends/gpu/vulkan/shared_queue.h"

namespace mf::api {

// Safe to use from several threads.
class LossWatch {
 public:
  // `computed` is CUDA's handle to the queue's semaphore of that name.
  LossWatch(vulkan::SharedQueue& queue, const cuda::Context& context, void* computed);
  ~LossWatch();
  LossWatch(const LossWatch&) = delete;
  LossWatch& operator=(const LossWatch&) = delete;

  // After its submission, and before a stream is made to wait for it.
  void add(uint64_t frame);
  [[nodiscard]] uint64_t latest() const { return latest_; }

  // Fails if the device is known to be lost, as it is once a stream has gone on without a job's output.
  // It never waits.
  void check();
  // Waits for Vulkan's part of every job, and then fails as check() does.
  void finish();

 private:
  // Calls `ask` unless the device is known to be lost, and returns whether it is lost afterwards.
  template <class Ask>
  bool finds_loss(const Ask& ask);
  // Whether no stream will wait for this frame, or an earlier one, any more.
  bool settle(uint64_t frame) noexcept;
  void release_streams(uint64_t frame);
  void serve();

  vulkan::SharedQueue& queue_;
  const cuda::Context& context_;
  void* computed_;
  cuda::Object stream_;
  std::atomic<uint64_t> latest_ = 0;
  std::atomic<bool> is_lost_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_idle_ = true;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace mf::api

// The host's frames on a device of its own, and what must wait for them before it is destroyed.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace mf {

struct FrameLimits {
  size_t plans = 4;       // In each effect's shape cache.
  size_t recordings = 8;  // Of one object, across all its plans, in unfinished frames.
  uint64_t scratch_bytes = 0;
  bool builds_in_background = true;
};

// From a host's options, in which 0 stands for the default. Fails on counts that cannot be meant.
FrameLimits frame_limits(uint32_t max_cached_plans, uint32_t max_recordings_in_flight);

// Frames count from 1.
struct FrameClock {
  std::atomic<uint64_t> current = 0;
  std::atomic<uint64_t> finished = 0;
};

// Something that recorded commands may use.
class InFrames {
 public:
  virtual ~InFrames() = default;
  void use_in(uint64_t frame) const { last_frame_ = frame; }
  [[nodiscard]] uint64_t last_frame() const { return last_frame_; }
  // While this is set, whoever lets go of it last leaves its destruction to another thread.
  void defer_destruction(bool defers) { is_deferred_ = defers; }
  // Nobody holds it any more, but the GPU may.
  virtual void note_pending() noexcept = 0;
  // The host has released its device without saying that the last frames have finished.
  virtual void wait_for_gpu() noexcept {}

 private:
  friend class FrameTimeline;

  mutable std::atomic<uint64_t> last_frame_ = 0;
  std::atomic<bool> is_deferred_ = false;
  std::weak_ptr<void> holder_;  // Keeps the control block alive, so that the last owner does not free it.
};

// Safe to use from several threads.
class FrameTimeline {
 public:
  explicit FrameTimeline(const FrameLimits& limits);
  ~FrameTimeline();
  FrameTimeline(const FrameTimeline&) = delete;
  FrameTimeline& operator=(const FrameTimeline&) = delete;

  [[nodiscard]] const FrameLimits& limits() const { return limits_; }
  [[nodiscard]] const FrameClock& clock() const { return clock_; }

  // Neither allocates nor waits: freeing device memory can take milliseconds, so another thread does it,
  // where there are threads.
  void begin(uint64_t frame, uint64_t finished);
  // Every frame has finished. Returns once all that was pending is destroyed.
  void finish();

  // Once its last owner has let go, the object lives on until its last frame has finished. The owners
  // keep this FrameTimeline alive, and the object itself must not.
  template <class Object>
  std::shared_ptr<Object> guard(std::unique_ptr<Object> object) {
    Object* pointer = object.get();
    return {hold(std::move(object)), pointer};
  }

 private:
  using List = std::list<std::unique_ptr<InFrames>>;

  std::shared_ptr<void> hold(std::unique_ptr<InFrames> object);
  void retire(List& one) noexcept;
  void pass_on_finished();
  void destroy_passed(std::unique_lock<std::mutex>& lock);
  void destroy_finished();

  FrameLimits limits_;
  FrameClock clock_;
  std::mutex mutex_;
  std::condition_variable changed_;
  List pending_;
  List finished_;
  bool is_destroying_ = false;
  bool is_closing_ = false;
  std::thread destroyer_;
};

}  // namespace mf

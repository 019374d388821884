#include "runtime/frame_timeline.h"

#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"

namespace mf {

FrameLimits frame_limits(uint32_t max_cached_plans, uint32_t max_recordings_in_flight) {
  // Far more than any host needs; a mistyped count should not take all memory.
  constexpr uint32_t kMost = 1024;
  if (max_cached_plans > kMost || max_recordings_in_flight > kMost)
    fail(Fault::kInvalidArgument, "max_cached_plans and max_recordings_in_flight may be at most ", kMost);
  FrameLimits limits;
  if (max_cached_plans != 0) limits.plans = max_cached_plans;
  if (max_recordings_in_flight != 0) limits.recordings = max_recordings_in_flight;
  return limits;
}

FrameTimeline::FrameTimeline(const FrameLimits& limits) : limits_(limits) {
  if constexpr (kHasThreads) destroyer_ = std::thread([this] { destroy_finished(); });
}

FrameTimeline::~FrameTimeline() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  if (destroyer_.joinable()) destroyer_.join();
  for (const std::unique_ptr<InFrames>& object : pending_) object->wait_for_gpu();
  // Destroying one object may retire another.
  while (!pending_.empty() || !finished_.empty()) {
    finished_.splice(finished_.end(), pending_);
    std::exchange(finished_, {});
  }
}

void FrameTimeline::begin(uint64_t frame, uint64_t finished) {
  std::unique_lock lock(mutex_);
  if (frame <= clock_.current) {
    fail(Fault::kInvalidArgument, "the frame number is ", frame, ", but must be above ",
         clock_.current.load());
  }
  if (finished >= frame)
    fail(Fault::kInvalidArgument, "frame ", finished, " cannot have finished as frame ", frame, " begins");
  clock_.current = frame;
  if (finished > clock_.finished) clock_.finished = finished;
  pass_on_finished();
  if constexpr (!kHasThreads) destroy_passed(lock);
}

void FrameTimeline::finish() {
  std::unique_lock lock(mutex_);
  clock_.finished = clock_.current.load();
  pass_on_finished();
  while (!kHasThreads && !finished_.empty()) destroy_passed(lock);
  changed_.wait(lock, [&] { return finished_.empty() && !is_destroying_; });
}

// The list's node is made here, so that letting go cannot fail.
std::shared_ptr<void> FrameTimeline::hold(std::unique_ptr<InFrames> object) {
  struct Holder {
    explicit Holder(FrameTimeline& owner) : frames(owner), one(1) {}
    ~Holder() { frames.retire(one); }
    FrameTimeline& frames;
    List one;
  };
  auto holder = std::make_shared<Holder>(*this);
  object->holder_ = holder;
  holder->one.front() = std::move(object);
  return holder;
}

void FrameTimeline::retire(List& one) noexcept {
  const std::scoped_lock lock(mutex_);
  if (one.front()->last_frame() > clock_.finished) {
    one.front()->note_pending();
    pending_.splice(pending_.end(), one);
  } else if (one.front()->is_deferred_) {
    // It waits for the next frame. Destroyed at once, it could leave this thread to free its control block.
    pending_.splice(pending_.end(), one);
  }
}

void FrameTimeline::pass_on_finished() {
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto object = next++;
    if ((*object)->last_frame() <= clock_.finished) finished_.splice(finished_.end(), pending_, object);
  }
  if (!finished_.empty()) changed_.notify_all();
}

void FrameTimeline::destroy_passed(std::unique_lock<std::mutex>& lock) {
  List objects;
  objects.swap(finished_);
  is_destroying_ = true;
  lock.unlock();
  objects.clear();
  lock.lock();
  is_destroying_ = false;
  changed_.notify_all();
}

void FrameTimeline::destroy_finished() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return is_closing_ || !finished_.empty(); });
    if (is_closing_) return;
    destroy_passed(lock);
  }
}

}  // namespace mf

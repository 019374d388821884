#include "api/cuda/loss_watch.h"

#include <chrono>
#include <cstdlib>

#include "base/error.h"

namespace mf::api {
namespace {

std::atomic<bool> process_is_exiting = false;

[[noreturn]] void fail_as_lost() {
  fail(Fault::kDevice, "the device was lost, and the outputs of its last jobs are not valid");
}

// Its priority keeps it out of the stalled streams' queues.
cuda::Object create_urgent_stream(const cuda::Context& context) {
  constexpr unsigned kNonBlocking = 1;
  constexpr int kMostUrgent = -100;  // The driver clamps it.
  return context.create("create a stream", &cuda::Driver::cuStreamCreateWithPriority,
                        &cuda::Driver::cuStreamDestroy_v2, kNonBlocking, kMostUrgent);
}

}  // namespace

LossWatch::LossWatch(vulkan::SharedQueue& queue, const cuda::Context& context, void* computed)
    : queue_(queue),
      context_(context),
      computed_(computed),
      stream_(create_urgent_stream(context)),
      thread_([this] { serve(); }) {
  // The drivers have started by now, so it runs before their own handlers.
  [[maybe_unused]] static const int registered = std::atexit([] { process_is_exiting = true; });
}

LossWatch::~LossWatch() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void LossWatch::add(uint64_t frame) {
  const std::scoped_lock lock(mutex_);
  latest_ = frame;
  if (is_idle_) changed_.notify_one();
  is_idle_ = false;
}

template <class Ask>
bool LossWatch::finds_loss(const Ask& ask) {
  try {
    if (!is_lost_) ask();
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    is_lost_ = true;
  }
  return is_lost_;
}

void LossWatch::check() {
  if (finds_loss([&] { static_cast<void>(queue_.reached()); })) fail_as_lost();
}

void LossWatch::finish() {
  if (finds_loss([&] { queue_.wait_until(latest_); })) fail_as_lost();
}

bool LossWatch::settle(uint64_t frame) noexcept try {
  // A driver may notice a loss only in a wait.
  constexpr std::chrono::milliseconds kWait{50};
  bool has_run = false;
  if (!finds_loss([&] { has_run = queue_.reached() >= frame || queue_.reaches(frame, kWait); }))
    return has_run;
  release_streams(frame);
  return true;
} catch (const std::exception&) {
  return false;  // Out of memory, which may pass.
}

// Both interfaces signal. Vulkan goes first, because CUDA's call waits while any thread copies pageable
// memory.
void LossWatch::release_streams(uint64_t frame) {
  queue_.raise_after_loss(frame);
  auto* stream = static_cast<cuda::Stream>(stream_.get());
  const cuda::SemaphoreOperation raised{.value = frame};
  context_.try_call(&cuda::Driver::cuSignalExternalSemaphoresAsync, &computed_, &raised, 1U, stream);
  context_.try_call(&cuda::Driver::cuStreamSynchronize, stream);
}

void LossWatch::serve() {
  // Most jobs are over by then, so the thread costs them nothing.
  constexpr std::chrono::milliseconds kPause{20};
  // The drivers are shutting down. But an exit that takes this long may be waiting for a stream.
  constexpr std::chrono::seconds kPauseAtExit{5};
  const auto is_closing = [this] { return is_closing_; };
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !is_idle_ || is_closing_; });
    if (changed_.wait_for(lock, kPause, is_closing)) return;
    if (process_is_exiting && changed_.wait_for(lock, kPauseAtExit, is_closing)) return;
    const uint64_t frame = latest_;
    lock.unlock();
    const bool is_settled = settle(frame);
    lock.lock();
    is_idle_ = is_settled && frame == latest_;
  }
}

}  // namespace mf::api

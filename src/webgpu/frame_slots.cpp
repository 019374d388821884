#include "webgpu/frame_slots.h"

#include <cstring>

namespace mf::webgpu {

FrameSlots::FrameSlots(BoundPlan& bound, const Frames& frames) : bound_(bound), clock_(frames.clock()) {
  const size_t count = frames.limits().recordings;
  slots_.reserve(count);
  for (size_t i = 0; i < count; ++i)
    slots_.push_back({{bound.context(), bound.account(), sizeof(Results) + sizeof(Slot::serial)}});
  serials_ = bound.context().create_buffer(bound.account(), count * sizeof(Slot::serial),
                                           WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
}

void FrameSlots::check_room() const {
  clock_->check_room(slots_[recorded_ % slots_.size()].outcome.frame, slots_.size());
}

void FrameSlots::encode(const Pass& pass, bool starts_job, const Load& load) {
  if (recorded_ - read_ == slots_.size()) ++read_;
  const size_t index = recorded_ % slots_.size();
  Slot& next = slots_[index];
  next.results.close();
  next.outcome = {.frame = clock_->current, .load = load, .starts_job = starts_job};
  next.serial = static_cast<uint32_t>(recorded_++ % UINT32_MAX) + 1;
  next.is_timed = pass.timestamps == nullptr;
  // The first copy of the parameters is for blocking runs.
  bound_.encode(pass, index + 1, starts_job, next.results.handle());

  const Context& context = bound_.context();
  const uint64_t offset = index * sizeof(next.serial);
  context.wgpu().wgpuQueueWriteBuffer(context.queue(), serials_.get(), offset, &next.serial,
                                      sizeof(next.serial));
  context.wgpu().wgpuCommandEncoderCopyBufferToBuffer(
      pass.encoder, serials_.get(), offset, next.results.handle(), sizeof(Results), sizeof(next.serial));
}

bool FrameSlots::read(Slot& slot) const {
  const std::byte* bytes = slot.results.content();
  if (bytes == nullptr || std::memcmp(bytes + sizeof(Results), &slot.serial, sizeof(slot.serial)) != 0)
    return false;
  Results results{};
  std::memcpy(&results, bytes, sizeof(results));
  slot.outcome.seconds = slot.is_timed ? bound_.seconds_of(results) : 0;
  slot.outcome.repaired_pixels = results.repaired_pixels;
  slot.outcome.first_dense_output = results.first_scalar_output;
  return true;
}

const Outcome* FrameSlots::next_outcome() {
  if (bound_.context().is_lost()) return nullptr;
  uint64_t end = read_;
  for (; end != recorded_ && slot(end).outcome.frame <= clock_->finished; ++end) slot(end).results.request();
  if (end != read_ && !slot(read_).results.is_answered()) bound_.context().poll(false);
  while (read_ != end && slot(read_).results.is_answered()) {
    Slot& answered = slot(read_++);
    if (read(answered)) return &answered.outcome;
  }
  return nullptr;
}

}  // namespace mf::webgpu

#include "vulkan/frame_slots.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "runtime/slicer.h"

namespace mf::vulkan {
namespace {

constexpr uint64_t kSerialBytes = sizeof(uint32_t);

// One before each launch of a whole job or of a slice of many small tiles, and three around them.
size_t most_timestamps(const Plan& plan) {
  Scheduler scheduler(plan);
  size_t count = plan.repair_extent.area() != 0 ? kMostSliceTiles * plan.steps.size() : 0;
  for (const Tile& tile : list_tiles(plan)) count += scheduler.launches(tile).size();
  return count + 3;
}

}  // namespace

FrameSlots::FrameSlots(const std::shared_ptr<const Context>& context, const BoundPlan& bound,
                       const Frames& frames)
    : context_(*context),
      bound_(bound),
      clock_(frames.clock()),
      slots_(frames.limits().recordings),
      slot_bytes_(kSerialBytes + bound.result_bytes()),
      results_(context, slots_.size() * slot_bytes_, Memory::Location::kHost),
      step_seconds_(bound.plan().steps.size()) {
  std::memset(results_.mapped(), 0, results_.bytes());
  if (context_.adapter().timestamp_bits == 0) return;
  ticks_.resize(most_timestamps(bound.plan()));
  for (Slot& slot : slots_) slot.steps.reserve(ticks_.size());
  queries_ = {context_, context_.vk().vkCreateQueryPool, context_.vk().vkDestroyQueryPool,
              VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                    .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                    .queryCount = static_cast<uint32_t>(slots_.size() * ticks_.size())},
              "create timestamps"};
}

size_t FrameSlots::next() const {
  const size_t slot = recorded_ % slots_.size();
  clock_->check_room(slots_[slot].outcome.frame, slots_.size());
  return slot;
}

void FrameSlots::write_timestamp(const CommandWriter& commands, size_t slot, size_t number) const {
  context_.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_.get(),
                                    static_cast<uint32_t>(slot * ticks_.size() + number));
}

void FrameSlots::begin(const CommandWriter& commands, const Recording& recording) {
  const size_t index = recorded_ % slots_.size();
  if (recorded_ - read_ == slots_.size()) ++read_;
  Slot& slot = slots_[index];
  slot.outcome = {.frame = clock_->current, .starts_job = recording.starts_job};
  slot.serial = static_cast<uint32_t>(recorded_ % UINT32_MAX) + 1;
  slot.is_profiled = recording.profile;
  slot.steps.clear();
  if (ticks_.empty()) return;
  context_.vk().vkCmdResetQueryPool(commands.handle(), queries_.get(),
                                    static_cast<uint32_t>(index * ticks_.size()),
                                    recording.profile ? static_cast<uint32_t>(ticks_.size()) : 2);
  mark_step(commands, -1);
}

void FrameSlots::mark_step(const CommandWriter& commands, int step) {
  const size_t index = recorded_ % slots_.size();
  std::vector<int>& steps = slots_[index].steps;
  if (steps.size() + 1 >= ticks_.size()) return;
  write_timestamp(commands, index, steps.size());
  steps.push_back(step);
}

void FrameSlots::end(const CommandWriter& commands, const Load& load) {
  const size_t index = recorded_++ % slots_.size();
  Slot& slot = slots_[index];
  slot.outcome.load = load;
  if (!ticks_.empty()) write_timestamp(commands, index, slot.steps.size());
  const uint64_t offset = index * slot_bytes_;
  bound_.record_end(commands, {results_.handle(), offset + kSerialBytes});
  commands.fill({results_.handle(), offset, kSerialBytes}, slot.serial);
  commands.barrier_for_host();
}

bool FrameSlots::has_run(size_t slot) const {
  return slots_[slot].serial != 0 &&
         *reinterpret_cast<const volatile uint32_t*>(results(slot)) == slots_[slot].serial;
}

bool FrameSlots::any_has_run() {
  for (size_t slot = 0; slot < slots_.size() && !any_has_run_; ++slot)
    any_has_run_ = is_finished(slot) && has_run(slot);
  return any_has_run_;
}

void FrameSlots::read_times(size_t slot) {
  const std::vector<int>& steps = slots_[slot].steps;
  const auto count = static_cast<uint32_t>(steps.size() + 1);
  const VkResult result = context_.vk().vkGetQueryPoolResults(
      context_.device(), queries_.get(), static_cast<uint32_t>(slot * ticks_.size()), count,
      count * sizeof(uint64_t), ticks_.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT);
  check(result, "read timestamps");
  if (result != VK_SUCCESS) return;
  Outcome& outcome = slots_[slot].outcome;
  outcome.seconds = seconds_between(context_.adapter(), ticks_[0], ticks_[count - 1]);
  if (!slots_[slot].is_profiled) return;
  std::ranges::fill(step_seconds_, 0.0);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i] >= 0)
      step_seconds_[steps[i]] += seconds_between(context_.adapter(), ticks_[i], ticks_[i + 1]);
  }
  outcome.step_seconds = step_seconds_;
}

const Outcome* FrameSlots::next_outcome() {
  while (read_ != recorded_ && is_finished(read_ % slots_.size())) {
    const size_t slot = read_++ % slots_.size();
    if (!has_run(slot)) continue;
    if (!ticks_.empty()) read_times(slot);
    Outcome& outcome = slots_[slot].outcome;
    uint32_t repaired = 0;
    std::memcpy(&repaired, results(slot) + kSerialBytes, sizeof(repaired));
    outcome.repaired_pixels = repaired;
    if (bound_.result_bytes() > sizeof(repaired))
      std::memcpy(&outcome.first_dense_output, results(slot) + kSerialBytes + sizeof(repaired),
                  sizeof(float));
    return &outcome;
  }
  return nullptr;
}

void FrameSlots::wait_for_unfinished() const noexcept {
  // Longer than any system lets one submission run.
  constexpr auto kPatience = std::chrono::seconds(5);
  const auto end = std::chrono::steady_clock::now() + kPatience;
  const size_t last = (recorded_ + slots_.size() - 1) % slots_.size();
  while (!is_finished(last) && !has_run(last) && std::chrono::steady_clock::now() < end)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace mf::vulkan

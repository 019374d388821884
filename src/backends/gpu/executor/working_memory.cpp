#include "backends/gpu/executor/working_memory.h"

#include <algorithm>

#include "backends/gpu/executor/device_buffer.h"
#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

uint64_t size_of_buffer(const std::shared_ptr<Memory>& buffer) { return buffer->view().bytes; }

}  // namespace

std::vector<std::shared_ptr<Memory>> SharedBuffers::live() const {
  std::vector<std::shared_ptr<Memory>> found;
  const std::scoped_lock lock(mutex_);
  for (const std::weak_ptr<Memory>& buffer : buffers_) {
    if (std::shared_ptr<Memory> held = buffer.lock())
      found.insert(std::ranges::lower_bound(found, size_of_buffer(held), {}, size_of_buffer), held);
  }
  return found;
}

std::vector<uint64_t> SharedBuffers::sizes() const {
  std::vector<uint64_t> sizes;
  std::ranges::transform(live(), std::back_inserter(sizes), size_of_buffer);
  return sizes;
}

// Each takes the smallest that will do, which leaves none without a buffer if any assignment can.
std::vector<std::shared_ptr<Memory>> SharedBuffers::take(std::span<const uint64_t> sizes,
                                                         uint64_t& allocated) {
  std::vector<std::shared_ptr<Memory>> unused = live();
  std::vector<std::shared_ptr<Memory>> taken;
  for (const uint64_t bytes : sizes) {
    if (const auto fit = std::ranges::lower_bound(unused, bytes, {}, size_of_buffer); fit != unused.end()) {
      taken.push_back(*fit);
      unused.erase(fit);
      continue;
    }
    taken.push_back(hal_.allocate(resources_, bytes, Location::kWorking));
    allocated += bytes;
    const std::scoped_lock lock(mutex_);
    std::erase_if(buffers_, [](const std::weak_ptr<Memory>& buffer) { return buffer.expired(); });
    buffers_.emplace_back(taken.back());
  }
  return taken;
}

WorkingMemory::WorkingMemory(const Services& services, ResourceGroup& resources, const Plan& plan,
                             SharedBuffers& shared)
    : services_(services),
      plan_(plan),
      buffers_(plan.buffer_bytes.size()),
      workspace_serials_(buffers_.size()),
      places_(plan.values.size()) {
  if (is_in_workspace()) {
    own_bytes_ = plan.working_bytes();
  } else if (services.scratch && plan.may_use_scratch && fit_into(*services.scratch)) {
    find_places();
    // These carry a sliced job from one frame to the next.
    for (size_t id = 0; id < places_.size(); ++id) {
      const PlanValue& value = plan.values[id];
      if (value.allocation.buffer < 0 || (value.kind != ValueKind::kDense && value.kind != ValueKind::kImage))
        continue;
      places_[id] =
          held_.emplace_back(services.hal->allocate(resources, value.allocation.bytes, Location::kWorking))
              ->view();
    }
  } else {
    held_ = shared.take(plan.buffer_bytes, own_bytes_);
    for (size_t i = 0; i < held_.size(); ++i) buffers_[i] = held_[i]->view();
    find_places();
  }
}

bool WorkingMemory::fit_into(Scratch& scratch) {
  uint64_t end = 0;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const uint64_t start = round_up(end, plan_.target.value_alignment);
    buffers_[i] = scratch.view.part(start, plan_.buffer_bytes[i]);
    end = start + plan_.buffer_bytes[i];
  }
  if (end > scratch.view.bytes) {
    services_.warn(text("a plan needs ", plan_.working_bytes(),
                        " bytes of working memory, and has its own, because the scratch buffer holds ",
                        scratch.view.bytes));
    return false;
  }
  scratch_ = &scratch;
  own_bytes_ = plan_.working_bytes();
  return true;
}

void WorkingMemory::find_places() {
  for (size_t id = 0; id < places_.size(); ++id) {
    const Allocation& allocation = plan_.values[id].allocation;
    if (allocation.buffer >= 0)
      places_[id] = buffers_[allocation.buffer].part(allocation.offset, allocation.bytes);
  }
}

bool WorkingMemory::move_into(Workspace& workspace) {
  workspace.buffers.resize(std::max(workspace.buffers.size(), buffers_.size()));
  for (size_t i = 0; i < buffers_.size(); ++i) {
    std::shared_ptr<Buffer>& buffer = workspace.buffers[i];
    if (buffer && buffer->size() >= plan_.buffer_bytes[i]) continue;
    buffer = nullptr;
    buffer = std::make_shared<DeviceBuffer>(services_.shared_from_this(), plan_.buffer_bytes[i],
                                            Location::kWorking);
  }
  bool has_moved = false;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Memory& memory = DeviceBuffer::memory_of(*workspace.buffers[i]);
    has_moved |= std::exchange(workspace_serials_[i], memory.serial()) != memory.serial();
    buffers_[i] = memory.view();
  }
  if (has_moved) find_places();
  return has_moved;
}

}  // namespace mf::gpu

#include "runtime/diagnostics.h"

#include <algorithm>

namespace mf {
namespace {

void count_in(Tally& tally, uint64_t amount) {
  tally.created += amount;
  tally.peak = std::max(tally.peak, tally.live());
}

}  // namespace

Snapshot ResourceTracker::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

size_t ResourceGroup::index_of(Resource kind) const {
  if (is_shared_ && kind != Resource::kPipelines) {
    const bool is_memory = kind == Resource::kDeviceMemory || kind == Resource::kHostMemory;
    kind = is_memory ? Resource::kSharedMemory : Resource::kSharedObjects;
  }
  return static_cast<size_t>(kind);
}

void ResourceGroup::add(Resource kind, uint64_t bytes) noexcept {
  const std::scoped_lock lock(tracker_->mutex_);
  for (KindTally* tally : {&tracker_->totals_[index_of(kind)], &own_[index_of(kind)]}) {
    count_in(tally->objects, 1);
    count_in(tally->bytes, bytes);
  }
}

void ResourceGroup::remove(Resource kind, uint64_t bytes) noexcept {
  const std::scoped_lock lock(tracker_->mutex_);
  KindTally& total = tracker_->totals_[index_of(kind)];
  for (KindTally* tally : {&total, &own_[index_of(kind)]}) {
    tally->objects.destroyed += 1;
    tally->bytes.destroyed += bytes;
  }
  if (!is_pending_) return;
  total.objects.pending -= 1;
  total.bytes.pending -= bytes;
}

void ResourceGroup::note_pending() noexcept {
  const std::scoped_lock lock(tracker_->mutex_);
  is_pending_ = true;
  for (size_t kind = 0; kind < own_.size(); ++kind) {
    tracker_->totals_[kind].objects.pending += own_[kind].objects.live();
    tracker_->totals_[kind].bytes.pending += own_[kind].bytes.live();
  }
}

}  // namespace mf

#include "api/fallback/history_backup.h"

#include <utility>

namespace mf::api {

HistoryCopy copy_of(const History& history) {
  HistoryCopy copy;
  copy.update(history);
  return copy;
}

void HistoryBackup::report_loss() const {
  fail(Fault::kDevice, "this ", name_,
       "'s earlier frames were lost with the GPU; to go on with the CPU, reset it or restore a history");
}

void HistoryBackup::load(const std::shared_ptr<void>& effect, const History& history, bool is_needed) {
  if (place_ == Place::kLost && is_needed) report_loss();
  if (place_ != Place::kCopy || loaded_.lock() == effect) return;
  copy_.restore(history);
  loaded_ = effect;
}

void HistoryBackup::secure(const std::shared_ptr<void>& effect, const History& history) {
  if (place_ == Place::kCopy || place_ == Place::kLost) return;
  replace(copy_of(history));
  loaded_ = effect;
}

void HistoryBackup::advance(const std::shared_ptr<void>& effect, const History& history, Place place,
                            const std::function<void()>& last_step) {
  loaded_.reset();
  if (place == Place::kCopy) {
    copy_.update(history, last_step);
    loaded_ = effect;
  } else {
    last_step();
    copy_ = {};
  }
  place_ = place;
}

void HistoryBackup::rescue(const History& history, bool is_needed) {
  if (place_ != Place::kGpu) return;
  try {
    replace(save(history));
  } catch (const Error&) {
    if (fallback_->is_lost()) {
      place_ = Place::kLost;
      return;
    }
    if (is_needed) throw;
    replace({});
  }
}

HistoryCopy HistoryBackup::save(const History& history) const {
  if (place_ == Place::kCopy) return copy_;
  if (place_ == Place::kEffect) return copy_of(history);
  try {
    if (place_ == Place::kGpu && !fallback_->is_lost()) return copy_of(history);
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    fallback_->note_loss(error);
  }
  report_loss();
}

void HistoryBackup::replace(HistoryCopy copy) {
  copy_ = std::move(copy);
  loaded_.reset();
  place_ = Place::kCopy;
}

}  // namespace mf::api

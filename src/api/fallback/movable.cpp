#include "api/fallback/movable.h"

#include <algorithm>

namespace mf::api {

UntypedMovable::UntypedMovable(const mf_device& device, const char* name, Make make)
    : fallback_(device.fallback), name_(name) {
  if (!can_move()) {
    now_.effect = make(device.device, 0);
    return;
  }
  make_ = std::move(make);
  placed();
}

const char* UntypedMovable::lasting(const char* string) const {
  if (!can_move()) return string;
  const std::scoped_lock lock(mutex_);
  return strings_.emplace(string).first->c_str();
}

// On failure, `cause` is what the user should hear.
bool UntypedMovable::place_on_gpu(std::optional<Error>& cause) const {
  while (!fallback_->is_given_up() && (!cause || cause->fault() == Fault::kOutOfMemory)) {
    now_.effect = nullptr;  // Its memory is needed.
    now_.halvings += cause ? 1 : 0;
    try {
      now_.effect = make_(fallback_->gpu(), now_.halvings);
      return true;
    } catch (const Error& error) {
      if (!may_be_the_gpus_fault(error)) throw;
      if (cause && error.fault() == Fault::kUnsupported) break;  // There are no smaller tiles.
      cause = error;
    }
  }
  return false;
}

UntypedMovable::Placed UntypedMovable::placed(std::optional<Error> cause) const {
  std::unique_lock lock(mutex_);
  if (now_.effect && !cause) return now_;
  const bool is_on_gpu = place_on_gpu(cause);
  // What the CPU refuses too, such as an unknown operator, is an error and no cause for a warning.
  if (!is_on_gpu) now_ = {make_(fallback_->cpu(), 0)};
  now_.is_on_gpu = is_on_gpu;
  fallback_->note_placement(is_on_gpu);
  Placed result = now_;
  lock.unlock();  // The host's warning function may ask about this effect.
  if (is_on_gpu || !cause) return result;
  if (cause->fault() == Fault::kDevice) {
    fallback_->give_up(*cause);
  } else {
    fallback_->warn_of_move(name_, *cause);
  }
  return result;
}

BufferJob::Redo UntypedMovable::redo_of(const UntypedJob& job) const {
  double progress = 0;
  Attempt later(Attempt::Place::kLater, fallback_->results(), progress);
  return [make = make_, again = job.bind(later)](const std::shared_ptr<Device>& cpu) {
    again(make(cpu, 0).get());
  };
}

void UntypedMovable::try_once(const UntypedJob& job, const Placed& now, Attempt& attempt) {
  using Place = HistoryBackup::Place;
  const auto history = [&] { return job.history_of(now.effect.get()); };
  const std::function<void(void*)> run = job.bind(attempt);
  if (now.is_on_gpu && fallback_->is_lost()) fail(Fault::kDevice, "the device was lost");
  backup_.load(now.effect, history(), attempt.needs_history());

  const History before = history();
  const bool keeps_frames = !before.pieces.empty();
  const bool stays_on_gpu = now.is_on_gpu && attempt.can_be_redone();
  Place place = Place::kEffect;
  if (now.is_on_gpu && keeps_frames) place = stays_on_gpu ? Place::kGpu : Place::kCopy;

  PendingResults& results = fallback_->results();
  BufferJob buffers = attempt.buffers();
  results.prepare(buffers, !keeps_frames || attempt.can_be_redone());
  buffers.stays_on_gpu = stays_on_gpu;
  const bool uses_frames =
      attempt.needs_history() &&
      std::ranges::any_of(before.pieces, [](const History::Piece& piece) { return piece.version != 0; });
  if (stays_on_gpu && !uses_frames) buffers.redo = redo_of(job);
  if (place == Place::kCopy) {
    backup_.secure(now.effect, before);
    attempt.save_overwritten(overwritten_);
  }

  run(now.effect.get());
  attempt.note_run();
  backup_.advance(now.effect, history(), place, [&] { results.add(std::move(buffers)); });
}

void UntypedMovable::try_until_done(const UntypedJob& job) {
  double progress = 0;
  for (std::optional<Error> cause;;) {
    const Placed now = placed(cause);
    Attempt attempt(now.is_on_gpu ? Attempt::Place::kGpu : Attempt::Place::kCpu, fallback_->results(),
                    progress);
    try {
      try_once(job, now, attempt);
    } catch (const Error& error) {
      if (!now.is_on_gpu || !may_be_the_gpus_fault(error)) throw;
      if (error.fault() == Fault::kDevice) fallback_->note_loss(error);
      attempt.restore_overwritten();
      backup_.rescue(job.history_of(now.effect.get()), attempt.needs_history());
      cause = error;
      continue;
    }
    return attempt.report_end();
  }
}

}  // namespace mf::api

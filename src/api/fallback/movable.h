// A denoiser, upscaler or network that can be made again: with smaller tiles where the GPU that "auto" chose
// runs short of memory, and on the CPU where that GPU cannot do the job. On any other device it stays put.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "api/fallback/attempt.h"
#include "api/fallback/history_backup.h"
#include "api/handles.h"

namespace mf::api {

// Safe to use from several threads, but for one job at a time.
class UntypedMovable {
 public:
  // `halvings` is Recipe::memory_halvings.
  using Make = std::function<std::shared_ptr<void>(const std::shared_ptr<Device>& device, int halvings)>;

  // `name` is what warnings call the effect.
  UntypedMovable(const mf_device& device, const char* name, Make make);

  // One of the effect's strings, for as long as this lives, wherever the effect moves.
  [[nodiscard]] const char* lasting(const char* string) const;

 protected:
  // A page has no CPU back end, so its module is spared this code.
#ifdef __EMSCRIPTEN__
  [[nodiscard]] static constexpr bool can_move() { return false; }
#else
  [[nodiscard]] bool can_move() const { return fallback_ != nullptr; }
#endif
  [[nodiscard]] std::shared_ptr<void> get_untyped() const {
    return can_move() ? placed().effect : now_.effect;
  }

  struct UntypedJob {
    // Gives the job for one attempt, as a function of the effect.
    std::function<std::function<void(void* effect)>(Attempt& attempt)> bind;
    History (*history_of)(void* effect);
  };
  // Runs `job` until it succeeds, or fails in a way that no move can help.
  void try_until_done(const UntypedJob& job);

  [[nodiscard]] const HistoryBackup& backup() const { return backup_; }
  // The next job goes on from it.
  void replace_backup(const HistoryCopy& history) { backup_.replace(history); }

 private:
  struct Placed {
    std::shared_ptr<void> effect;  // Null after a move that failed; the next use tries again.
    bool is_on_gpu = false;
    int halvings = 0;
  };

  // Makes the effect anew if `cause` says why the present one will not do, or if there is none.
  Placed placed(std::optional<Error> cause = {}) const;
  bool place_on_gpu(std::optional<Error>& cause) const;
  void try_once(const UntypedJob& job, const Placed& now, Attempt& attempt);
  // Runs the job again on the CPU, from no earlier frames.
  [[nodiscard]] BufferJob::Redo redo_of(const UntypedJob& job) const;

  std::shared_ptr<Fallback> fallback_;
  const char* name_;
  Make make_;
  mutable std::mutex mutex_;
  mutable Placed now_;
  mutable std::set<std::string, std::less<>> strings_;
  HistoryBackup backup_{fallback_.get(), name_};
  std::vector<std::byte> overwritten_;
};

template <class Effect>
class Movable : public UntypedMovable {
 public:
  using UntypedMovable::UntypedMovable;

  // Hold on to it while reading from it: a job on another thread may replace it.
  [[nodiscard]] std::shared_ptr<Effect> get() const {
    return std::static_pointer_cast<Effect>(get_untyped());
  }
  std::shared_ptr<Effect> operator->() const { return get(); }

  // Returns Effect::run(job). Where the effect can move, adapt(copy, attempt) first points a copy of the job
  // at the memory for each attempt.
  template <class Job, class Adapt>
  auto run(const Job& job, const Adapt& adapt) {
    if (!can_move()) return get()->run(job);
    decltype(get()->run(job)) result;
    const auto bind = [&](Attempt& attempt) {
      Job copy = job;
      adapt(copy, attempt);
      auto* const place = attempt.place() != Attempt::Place::kLater ? &result : nullptr;
      return [copy = std::move(copy), place](void* effect) {
        const auto outcome = static_cast<Effect*>(effect)->run(copy);
        if (place != nullptr) *place = outcome;
      };
    };
    try_until_done({bind, history_of});
    return result;
  }

  [[nodiscard]] HistoryCopy save_history() const {
    const std::shared_ptr<Effect> effect = get();
    return can_move() ? backup().save(effect->history()) : copy_of(effect->history());
  }
  void restore_history(const HistoryCopy& copy) {
    if (can_move()) return replace_backup(copy);
    copy.restore(get()->history());
  }

 private:
  static History history_of(void* effect) { return static_cast<Effect*>(effect)->history(); }
};

}  // namespace mf::api

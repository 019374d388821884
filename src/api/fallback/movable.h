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
  // Calls `job` until it succeeds, or fails in a way that no move can help.
  void try_until_done(const std::function<void(void* effect, Attempt& attempt)>& job);

 private:
  struct Placed {
    std::shared_ptr<void> effect;  // Null after a move that failed; the next use tries again.
    bool is_on_gpu = false;
    int halvings = 0;
  };

  // Makes the effect anew if `cause` says why the present one will not do, or if there is none.
  Placed placed(std::optional<Error> cause = {}) const;
  bool place_on_gpu(std::optional<Error>& cause) const;

  std::shared_ptr<Fallback> fallback_;
  const char* name_;
  Make make_;
  mutable std::mutex mutex_;
  mutable Placed now_;
  mutable std::set<std::string, std::less<>> strings_;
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
    try_until_done([&](void* effect, Attempt& attempt) {
      Job copy = job;
      adapt(copy, attempt);
      result = static_cast<Effect*>(effect)->run(copy);
    });
    return result;
  }
};

}  // namespace mf::api

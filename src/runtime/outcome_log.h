#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/recorder.h"

namespace mf {

// What the finished recordings of one effect have told, whichever of its plans they were of.
class OutcomeLog {
 public:
  // `runner` has a recorder, and is the one to hear from after this call. Its profiles go to `step_seconds`,
  // if it has that many steps.
  void follow(const std::shared_ptr<Runner>& runner, std::span<double> step_seconds);
  void catch_up();

  [[nodiscard]] const Outcome& latest() const { return latest_; }
  // Unset until some work has been timed.
  [[nodiscard]] std::optional<double> expected_seconds(const Load& load) const;

 private:
  void note(const Outcome& outcome);

  std::span<double> step_seconds_;
  std::weak_ptr<Runner> runner_;
  Outcome latest_;
  // Sums over recent recordings, in which each counts for less than the next.
  double effort_ = 0;
  double effort_seconds_ = 0;
};

}  // namespace mf

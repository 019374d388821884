// Follows where one effect's earlier frames are, so that they move with it or are known to be lost.
#pragma once

#include <functional>
#include <memory>

#include "api/fallback/fallback.h"
#include "runtime/history.h"

namespace mf::api {

// One job at a time. Every `history` is that of the present effect.
class HistoryBackup {
 public:
  // Where a job leaves the history.
  enum class Place {
    kEffect,  // Nothing is at risk: the effect is on the CPU, or has no frames.
    kCopy,    // In host memory too.
    kGpu,     // Only there, because the copy would take longer than the job.
    kLost,    // Until a job starts afresh, or the host gives another.
  };

  // `name` is what errors call the effect.
  HistoryBackup(Fallback* fallback, const char* name) : fallback_(fallback), name_(name) {}

  // Before a job: gives the history to an effect that lacks it. Fails if it is lost and the job needs it.
  void load(const std::shared_ptr<void>& effect, const History& history, bool is_needed);
  // Before a job that may fail after it has advanced the effect.
  void secure(const std::shared_ptr<void>& effect, const History& history);
  // After a job has run. For kCopy, a failure here or in `last_step` takes the history back to before the
  // job.
  void advance(const std::shared_ptr<void>& effect, const History& history, Place place,
               const std::function<void()>& last_step);
  // Before the effect is replaced. If this fails, the effect must stay, since only it has the history.
  void rescue(const History& history, bool is_needed);

  [[nodiscard]] HistoryCopy save(const History& history) const;
  // The next job goes on from it.
  void replace(HistoryCopy copy);

 private:
  [[noreturn]] void report_loss() const;

  Fallback* fallback_;
  const char* name_;
  Place place_ = Place::kEffect;
  HistoryCopy copy_;            // Empty unless the place is kCopy.
  std::weak_ptr<void> loaded_;  // The effect whose history equals the copy.
};

HistoryCopy copy_of(const History& history);

}  // namespace mf::api

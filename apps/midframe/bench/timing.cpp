#include "bench/timing.h"

#include <algorithm>

#include "bench/resident_memory.h"
#include "bench/statistics.h"
#include "support/console.h"
#include "support/interrupt.h"
#include "support/stopwatch.h"

namespace midframe::tool {
namespace {

// Five runs give a median that one disturbance cannot move; a thousand give all the precision there is.
constexpr double kTimedSeconds = 2;
constexpr double kLeastRuns = 5;
constexpr double kMostRuns = 1000;
constexpr size_t kMostProfiledRuns = 15;

double run_once(const TimedJob& job, bool profile = false) {
  stop_if_interrupted();
  return job.run(profile);
}

// Returns the time of one run.
double warm_up(const TimedJob& job, double seconds) {
  const Stopwatch stopwatch;
  int runs = 0;
  for (; stopwatch.seconds() < seconds || runs == 0; ++runs) run_once(job);
  return stopwatch.seconds() / runs;
}

}  // namespace

Timing time_job(const TimedJob& job, const TimingRequest& request) {
  const double run_seconds = warm_up(job, request.warm_up_seconds);
  const int runs = request.runs != 0
                       ? request.runs
                       : static_cast<int>(std::clamp(kTimedSeconds / run_seconds, kLeastRuns, kMostRuns));
  Timing timing;
  ProgressBar progress("timing");
  for (int i = 0; i < runs; ++i) {
    if (i == runs - 1) job.before_last_run();
    const Stopwatch stopwatch;
    const double device_seconds = run_once(job);
    timing.wall_seconds.push_back(stopwatch.seconds());
    timing.device_seconds.push_back(device_seconds);
    progress.update(static_cast<double>(i + 1) / runs);
  }
  timing.peak_resident_bytes = peak_resident_bytes();
  return timing;
}

void add_profile(const TimedJob& job, const TimingRequest& request, const Device& device,
                 mf_precision precision, Timing& timing) {
  if (!request.profile) return;
  // The device sat idle while the output was checked.
  if (device.info().kind != MF_DEVICE_CPU) warm_up(job, request.warm_up_seconds);
  std::vector<std::vector<double>> seconds(job.steps().size());
  for (size_t run = 0; run < std::min(timing.wall_seconds.size(), kMostProfiledRuns); ++run) {
    run_once(job, true);
    const std::vector<mf_step_info> steps = job.steps();
    for (size_t i = 0; i < steps.size(); ++i) seconds[i].push_back(steps[i].seconds);
  }
  for (const mf_step_info& step : job.steps()) {
    timing.steps.push_back({step.name, step.kernel, median(seconds[timing.steps.size()]), step.flops,
                            step.executed_flops, step.bytes});
  }
  timing.peak_flops_per_second = device.measure_peak(precision);
}

}  // namespace midframe::tool

// Times any job of the library in the same way.
#pragma once

#include <functional>
#include <midframe/midframe.hpp>
#include <string>
#include <vector>

namespace midframe::tool {

struct TimingRequest {
  int runs = 0;  // 0: a few seconds' worth
  // A GPU takes most of a second to reach its working clock.
  double warm_up_seconds = 1;
  bool profile = false;
};

// Timed runs have no progress callback, which might change how the work is submitted.
struct TimedJob {
  std::function<double(bool profile)> run;  // gives the seconds on the device
  std::function<void()> before_last_run;    // spoils the output, so that a check sees what that run wrote
  std::function<std::vector<mf_step_info>()> steps;
};

struct StepTime {
  std::string name;
  std::string kernel;
  double seconds = 0;  // the median of several runs
  double flops = 0;
  double executed_flops = 0;
  double bytes = 0;

  [[nodiscard]] double per_second(double amount) const { return seconds > 0 ? amount / seconds : 0; }
};

struct Timing {
  std::vector<double> wall_seconds = {};
  std::vector<double> device_seconds = {};
  uint64_t peak_resident_bytes = 0;
  std::vector<StepTime> steps = {};  // these two only after add_profile
  double peak_flops_per_second = 0;
};

Timing time_job(const TimedJob& job, const TimingRequest& request);

// Does nothing unless the request asks for a profile. `precision` chooses the peak to measure.
void add_profile(const TimedJob& job, const TimingRequest& request, const Device& device,
                 mf_precision precision, Timing& timing);

}  // namespace midframe::tool

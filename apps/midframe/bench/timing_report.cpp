#include "bench/timing_report.h"

#include <map>

#include "bench/statistics.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

// More steps than fit a screen are also summed by kernel.
constexpr size_t kStepsAtAGlance = 30;
// Exporters name a node by its whole path in the network, of which the end says most.
constexpr size_t kLongestName = 56;

// Three decimals where a GPU needs them, and fewer where they would be noise.
std::string milliseconds(double seconds) { return decimals(seconds * 1e3, seconds < 0.1 ? 3 : 1); }

std::string percent(double fraction) { return decimals(fraction * 100, 1) + '%'; }

std::string shortened(const std::string& name) {
  return name.size() <= kLongestName ? name : "..." + name.substr(name.size() - kLongestName + 3);
}

StepTime sum_of(const std::vector<StepTime>& steps, const std::string& name, const std::string& kernel) {
  StepTime total{name, kernel};
  for (const StepTime& step : steps) {
    total.seconds += step.seconds;
    total.flops += step.flops;
    total.executed_flops += step.executed_flops;
    total.bytes += step.bytes;
  }
  return total;
}

std::vector<StepTime> sums_by_kernel(const std::vector<StepTime>& steps) {
  std::map<std::string, std::vector<StepTime>> groups;
  for (const StepTime& step : steps) groups[step.kernel].push_back(step);
  std::vector<StepTime> sums;
  sums.reserve(groups.size());
  for (const auto& [kernel, group] : groups) sums.push_back(sum_of(group, text(group.size(), " of"), kernel));
  std::ranges::sort(sums, std::greater(), &StepTime::seconds);
  return sums;
}

void print_steps(const char* heading, const std::vector<StepTime>& steps, double peak_flops_per_second) {
  const StepTime total = sum_of(steps, "total", "");
  const auto row_of = [&](const StepTime& step) -> TableRow {
    return {"  " + shortened(step.name),
            step.kernel,
            milliseconds(step.seconds),
            percent(total.per_second(step.seconds)),
            decimals(step.per_second(step.flops) / 1e9, 1),
            decimals(step.per_second(step.executed_flops) / 1e9, 1),
            percent(step.per_second(step.executed_flops) / peak_flops_per_second),
            decimals(step.per_second(step.bytes) / 1e9, 1)};
  };
  std::vector<TableRow> rows = {
      {heading, "kernel", "ms", "of time", "GFLOP/s", "executed", "of peak", "GB/s"}};
  for (const StepTime& step : steps) rows.push_back(row_of(step));
  rows.push_back(row_of(total));
  print_line("");
  print_table("llrrrrrr", rows);
}

}  // namespace

void print_device(const mf_device_info& device, double opening_seconds) {
  const std::string features = device.kind == MF_DEVICE_CPU ? text("threads: ", device.threads)
                               : device.has_matrices != 0   ? "matrix kernels"
                                                            : "portable kernels";
  print_line(text(device.id, ": ", device.name, " (", device.driver, "; ", features, "), opened in ",
                  milliseconds(opening_seconds), " ms"));
}

void print_timing(const Timing& timing, double ready_seconds, const std::vector<TableRow>& more) {
  const auto wall = [&](double fraction) { return milliseconds(quantile(timing.wall_seconds, fraction)); };
  std::vector<TableRow> rows = {{"  time", text(wall(0.5), " ms, the median of ", timing.wall_seconds.size(),
                                                "; p10-p90 ", wall(0.1), '-', wall(0.9), ", min ", wall(0))},
                                {"  on the device", milliseconds(median(timing.device_seconds)) + " ms"},
                                {"  ready in", milliseconds(ready_seconds) + " ms"},
                                {"  peak resident", megabytes(timing.peak_resident_bytes)}};
  rows.insert(rows.end(), more.begin(), more.end());
  print_table("ll", rows);
  if (timing.steps.empty()) return;
  print_steps("  step", timing.steps, timing.peak_flops_per_second);
  if (timing.steps.size() > kStepsAtAGlance)
    print_steps("  steps", sums_by_kernel(timing.steps), timing.peak_flops_per_second);
  print_line(text("  measured peak: ", decimals(timing.peak_flops_per_second / 1e9, 1), " GFLOP/s"));
}

}  // namespace midframe::tool

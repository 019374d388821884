#include "oidn/boundary.h"

#include <cstdio>

#include "oidn/environment.h"

namespace midframe::oidn {

ErrorListener record_failure(Device* device, Report& report) noexcept {
  report = report_of_current_exception();
  if (device != nullptr ? device->is_verbose() : number_in_environment("OIDN_VERBOSE") > 0)
    std::fprintf(stderr, "Error: %s\n", report.message.data());
  return (device != nullptr ? device->errors() : general_errors()).record(report);
}

void submit(Device& device, Timing timing, std::function<void()> task) {
  if (device.cuda() != nullptr) {
    task();  // The stream is the queue.
    if (timing == Timing::kBlocking) device.finish();
    return;
  }
  if (timing == Timing::kQueued) {
    return device.queue().add([task = std::move(task), host = mf::DefaultFloats::host_state()] {
      const mf::DefaultFloats floats(host);
      task();
    });
  }
  // An earlier failure does not keep this task from running, and is reported after it.
  device.wait();
  task();
  device.finish();
}

}  // namespace midframe::oidn

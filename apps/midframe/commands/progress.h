#pragma once

#include <midframe/midframe.hpp>
#include <string>

#include "support/console.h"
#include "support/interrupt.h"

namespace midframe::tool {

// Calls job(progress, progress_user) with a callback that draws a bar and cancels on Ctrl-C.
template <class Job>
auto with_progress(const std::string& label, const Job& job) {
  ProgressBar bar(label);
  const mf_progress_fn show = [](void* user, double fraction) -> int32_t {
    static_cast<ProgressBar*>(user)->update(fraction);
    return was_interrupted() ? 0 : 1;
  };
  try {
    return job(show, &bar);
  } catch (const Error&) {
    stop_if_interrupted();
    throw;
  }
}

}  // namespace midframe::tool

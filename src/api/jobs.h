// What the handles that run jobs have in common.
#pragma once

#include "api/boundary.h"
#include "api/fallback/movable.h"
#include "base/fork.h"
#include "runtime/instance.h"

namespace mf::api {

struct ClearFlag {
  void operator()(ProcessFlag* flag) const { flag->clear(); }
};
// Clears a flag when a scope ends, however it ends.
using Clearer = std::unique_ptr<ProcessFlag, ClearFlag>;

inline Clearer claim(ProcessFlag& is_claimed, const char* owner) {
  if (is_claimed.set()) fail(Fault::kBusy, "the ", owner, " already has a job");
  return Clearer(&is_claimed);
}

inline void write_step(mf_step_info* info, const UntypedMovable& owner, const Instance& instance,
                       size_t index, bool is_running) {
  const StepProfile& step = numbered(instance.steps(), index, "step");
  if (is_running) fail(Fault::kBusy, "steps cannot be read while a job is running");
  write_struct(info, "info",
               {.name = owner.lasting(step.name.c_str()),
                .kernel = owner.lasting(step.kernel.c_str()),
                .flops = step.flops,
                .executed_flops = step.executed_flops,
                .bytes = step.bytes,
                .seconds = instance.step_seconds(index)});
}

}  // namespace mf::api

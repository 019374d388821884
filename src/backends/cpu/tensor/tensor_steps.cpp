#include "backends/cpu/tensor/tensor_steps.h"

#include <algorithm>

#include "base/error.h"

namespace mf::cpu {

TensorSteps::TensorSteps(const Plan& plan, const Primitives& primitives, int workers)
    : steps_(plan.steps.size()) {
  for (size_t index = 0; index < steps_.size(); ++index) {
    const auto* step = std::get_if<TensorStep>(&plan.steps[index].operation);
    if (step == nullptr) continue;
#ifdef MIDFRAME_WITHOUT_GRAPHS
    fail(Fault::kUnsupported, "'", plan.steps[index].name,
         "' needs operators that this build of Midframe leaves out");
#endif
    Entry& entry = steps_[index];
    const auto make = [&](const auto& work) {
      if constexpr (requires { work.filter; }) {
        return make_kernel(work, *step, primitives, workers);
      } else {
        return make_kernel(work, *step, primitives);
      }
    };
    entry.kernel = std::visit(make, step->work);
    if (entry.kernel->held_bytes() > 0) entry.held = held_.add<std::byte>(entry.kernel->held_bytes());
    scratch_bytes_ = std::max(scratch_bytes_, entry.kernel->scratch_bytes());
  }
}

void TensorSteps::pack(Team& team) {
  memory_ = Memory(held_.bytes());
  for (const Entry& entry : steps_)
    if (entry.kernel) entry.kernel->pack(entry.held.in(memory_.data()), team);
}

void TensorSteps::run(int step, TensorRun& run) const {
  run.held = steps_[step].held.in(memory_.data());
  steps_[step].kernel->run(run);
}

}  // namespace mf::cpu

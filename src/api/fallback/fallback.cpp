#include "api/fallback/fallback.h"

namespace mf::api {

std::shared_ptr<Device> Fallback::cpu() {
  const std::scoped_lock lock(mutex_);
  if (!cpu_) cpu_ = open_cpu_();
  return cpu_;
}

void Fallback::give_up(const Error& cause) {
  if (!is_given_up_.exchange(true)) warn_(text("using the CPU, because Vulkan failed: ", cause.what()));
}

void Fallback::note_loss(const Error& cause) {
  is_lost_ = true;
  give_up(cause);
}

void Fallback::warn_of_move(const char* effect, const Error& cause) const {
  warn_(text("using the CPU for this ", effect, ", because ", gpu_->info().id,
             " cannot run it: ", cause.what()));
}

}  // namespace mf::api

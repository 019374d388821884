// What lets a page start soon and stay responsive.
#include "api/boundary.h"
#include "api/effects.h"
#include "api/handles.h"
#include "backends/gpu/executor/services.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/webgpu/open_device.h"
#include "runtime/planning_pause.h"

using namespace mf;

// Those of a plan that has been destroyed have expired.
using WebUploads = std::vector<std::weak_ptr<gpu::LateUploads>>;

extern "C" {

// For the plans that are made from now on.
void web_use_starters(mf_device* device, bool uses) { gpu::caps_of(*device->device).uses_starters = uses; }

// So that a denoiser which takes another's place knows the scales that the page passes back.
void web_denoiser_inherit_scale(mf_denoiser* heir, const mf_denoiser* from) {
  heir->held_scale = from->held_scale;
}

// For the recordings that are made from now on.
void web_want_outcomes(mf_device* device, bool wants) {
  webgpu::context_of(*device->device).want_outcomes(wants);
}

PlanningPause* web_pause_create() { return new PlanningPause; }
void web_pause_use(PlanningPause* pause) { PlanningPause::current = pause; }
bool web_pause_is_paused(const PlanningPause* pause) { return pause->is_paused(); }
void web_pause_clear(PlanningPause* pause) { pause->clear(); }
void web_pause_release(PlanningPause* pause) { delete pause; }

// Of the plans that were made since the last call.
WebUploads* web_uploads_take(mf_device* device) {
  return new WebUploads(std::exchange(gpu::services_of(*device->device).late_uploads, {}));
}

size_t web_uploads_count(const WebUploads* uploads) {
  size_t count = 0;
  for (const auto& some : *uploads) count += some.expired() ? 0 : some.lock()->count();
  return count;
}

// Does nothing where none is left.
mf_status web_uploads_run_next(WebUploads* uploads) {
  return api::guarded([&] {
    std::erase_if(*uploads, [](const auto& some) { return some.expired() || some.lock()->is_done(); });
    if (!uploads->empty()) uploads->front().lock()->run_next();
  });
}

void web_uploads_release(WebUploads* uploads) { delete uploads; }
}

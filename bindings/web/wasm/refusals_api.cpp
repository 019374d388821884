// A page learns only afterwards that its device refused a plan, which the core has by then cached.
#include "api/effects.h"

extern "C" void web_denoiser_forget_size(mf_denoiser* denoiser, int32_t width, int32_t height) {
  denoiser->in_frames->instance().plans().forget({width, height});
}
extern "C" void web_runner_forget_size(mf_runner* runner, int32_t width, int32_t height) {
  runner->in_frames->instance().plans().forget({width, height});
}

// A page learns only afterwards that its device refused a plan, which the core has by then cached.
#include "api/effects.h"

extern "C" void web_denoiser_forget_sizes(mf_denoiser* denoiser) {
  denoiser->in_frames->forget_other_sizes();
}
extern "C" void web_runner_forget_sizes(mf_runner* runner) { runner->in_frames->forget_other_sizes(); }

// The work in a launch, for progress and profiles.
#pragma once

#include "compiler/schedule.h"

namespace mf {

// As the layer is written; 0 for steps other than convolutions.
double written_flops(const Plan& plan, const Launch& launch);

// Each input read once and the output written once, with bound images as three floats a pixel.
double moved_bytes(const Plan& plan, const Launch& launch);

// A launch's share of a run's time, in arbitrary units.
double estimated_cost(const Plan& plan, const Launch& launch);

}  // namespace mf

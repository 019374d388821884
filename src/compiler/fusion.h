// Passes that rewrite a plan's steps. None changes what the plan computes.
#pragma once

#include "compiler/plan.h"

namespace mf {

// Folds upsampling and stacking into the convolution that reads them, and ReLU, pooling and Decode into
// the one that feeds them.
void fuse_convolutions(Plan& plan);

// Gives each reader of an Encode or a PackStep its own copy, just before it.
void repeat_packing(Plan& plan);

// Sets ConvStep::has_winograd_rows where the target wants it and the values are known to be finite.
void choose_winograd_rows(Plan& plan);

void remove_dead_steps(Plan& plan);

}  // namespace mf

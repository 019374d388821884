// Every kernel, for one target. Included by that target's file alone.
#pragma once

#include "cpu/kernels/convolve.h"
#include "cpu/kernels/image_stages.h"
#include "cpu/kernels/multiply.h"

namespace mf::cpu::HWY_NAMESPACE {

constexpr Kernels make_kernels(const char* name) {
  return {.name = name,
          .panel_shape = {.lanes = kLanes, .max_vectors = kMaxPanelVectors},
          .convolve = convolve,
          .measure_cells = measure_cells,
          .encode = encode,
          .decode = decode,
          .exercise = exercise};
}

}  // namespace mf::cpu::HWY_NAMESPACE

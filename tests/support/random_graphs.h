#pragma once

#include "support/tensor_harness.h"

namespace mf::test {

// Views, functions, moves and sums in any order, with values that are read twice and several outputs. Every
// function of floats is continuous, so that roundings stay small. Every fourth seed gives a graph of bytes.
TensorCase random_graph(unsigned seed);

}  // namespace mf::test

// The oracle for every kernel: a whole graph, unfused, with the plain forms of the effects' operators.
#pragma once

#include "effects/upscale/nss.h"
#include "ir/reference.h"

namespace mf::reference {

// `bound` holds the graph's inputs and then its outputs. An output image comes in with its shape and
// earlier content. Returns the number of repaired positions.
uint64_t evaluate(const Graph& graph, std::vector<Array>& bound, const nss::Frame& frame = {});

}  // namespace mf::reference

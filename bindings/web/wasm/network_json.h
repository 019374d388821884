// A U-Net as the NetworkGraph of bindings/web/src/network_stages.ts.
#pragma once

#include "ir/graph.h"
#include "wasm/json.h"

namespace mf::web {

// Weights are given as the address and the count of their halves, which `kept` holds.
Json describe_network(const Graph& graph, std::vector<std::vector<uint16_t>>& kept);

}  // namespace mf::web

#pragma once

#include "effects/denoise/denoise_graph.h"
#include "runtime/plan_cache.h"

namespace mf {

using BuildDenoiseGraph = Graph (*)(const DenoiseSettings&, const DenoiseNetworks&);

inline Recipe denoise_recipe(const DenoiseSettings& settings, const DenoiseNetworks& networks,
                             BuildDenoiseGraph build) {
  // A window has two such graphs, and 0 would mean no bound.
  const uint64_t graphs = settings.temporal == Temporal::kWindow ? 2 : 1;
  return {.build_graph =
              [=](Extent size) {
                DenoiseSettings sized = settings;
                sized.extent = size;
                return build(sized, networks);
              },
          .blocked_type = [type = settings.precision](const Graph& /*graph*/) { return type; },
          .steps = {.allows_half_sums = settings.quality != Quality::kHigh},
          .max_memory_bytes = settings.max_memory_bytes - settings.max_memory_bytes / graphs * (graphs - 1),
          .memory_halvings = settings.memory_halvings,
          .is_tiled = true};
}

}  // namespace mf

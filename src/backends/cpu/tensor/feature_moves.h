// PackStep and UnpackStep.
#pragma once

#include "backends/cpu/feature_map.h"
#include "backends/cpu/primitives.h"

namespace mf::cpu {

struct FeatureMoveJob {
  const Primitives* primitives;
  const Operand* operand;
  std::byte* tensor;  // Its element (0, 0, 0).
  FeatureMap features;
  int channels;
  Rect region;
};

// Each does row y of the job's region.
void pack_features(const FeatureMoveJob& job, int y);
void unpack_features(const FeatureMoveJob& job, int y);

}  // namespace mf::cpu

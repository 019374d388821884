#pragma once

#include "base/rect.h"
#include "import/model.h"
#include "ir/graph.h"

namespace mf {

struct UpscaleShape {
  Extent network;  // Multiples of nss::kSizeMultiple.
  Extent output;
  ElementType history = ElementType::kFloat16;
  int64_t state_words = 0;
};

// Its inputs are in the order of nss::Input, with depth as the third and the requested exposure, or 0, as
// the fourth. Its output is the image.
// Fails, naming the input or output, on a model that is not NSS 0.1.
Graph build_upscale_graph(const Model& model, const UpscaleShape& shape);

}  // namespace mf

// The graph inside a VGF segment.
#pragma once

#include <functional>
#include <string>

#include "import/limits.h"
#include "import/model.h"
#include "import/vgf/container.h"

namespace mf::vgf {

// Reads a SPIR-V module that holds one graph of TOSA operators (SPV_ARM_graph).
// Appends the segment's nodes and weights to `model`. The names of its own values get `prefix` in front, and
// `name_of` gives those of resources. `budget` is how many bytes all segments may still cost.
void read_graph(const Container& container, const Segment& segment, const std::string& prefix,
                const std::function<std::string(uint32_t)>& name_of, Budget& budget, Model& model);

}  // namespace mf::vgf

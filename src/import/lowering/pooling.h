#pragma once

#include "import/lowering/node.h"

namespace mf::lowering {

// Of feature maps, with the node's attributes. The quantised operators use them too.
ValueId average_pool(Emitter& g, const NodeReader& node, ValueId x);
ValueId global_average_pool(Emitter& g, ValueId x);

}  // namespace mf::lowering

#pragma once

#include "import/lowering/emitter.h"

namespace mf::lowering {

// Each row of the int64 `indices` has a coordinate for each of `extents`, and becomes one number.
ValueId flat_indices(Emitter& g, ValueId indices, const Shape& extents);

}  // namespace mf::lowering

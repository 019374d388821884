#pragma once

#include "import/lowering/emitter.h"

namespace mf::lowering {

// Each row of the int64 `indices` has a coordinate for each of `extents`, and becomes one number. A
// coordinate that is out of range adds `outside` to it.
ValueId flat_indices(Emitter& g, ValueId indices, const Shape& extents, int64_t outside);

}  // namespace mf::lowering

#pragma once

#include "import/lowering/emitter.h"

namespace mf::lowering {

// Takes all the axes from `first` on as one row.
ValueId normalize_from(Emitter& g, ValueId x, op::Normalize::Kind kind, int first, float epsilon = 0);

}  // namespace mf::lowering

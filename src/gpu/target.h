#pragma once

#include "gpu/abilities.h"
#include "plan/target.h"

namespace mf::gpu {

Target make_target(const Abilities& abilities, ElementType precision);

}  // namespace mf::gpu

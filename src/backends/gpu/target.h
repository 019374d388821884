#pragma once

#include "backends/gpu/abilities.h"
#include "compiler/target.h"

namespace mf::gpu {

Target make_target(const Abilities& abilities, ElementType precision);

}  // namespace mf::gpu

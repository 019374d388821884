// The reference evaluator's stages of the upscaler.
#pragma once

#include "effects/upscale/operators.h"
#include "ir/reference.h"

namespace mf::reference {

// Each fills `result`, which has its shape and size already, and its part of `next_state`.
void prepare(const op::NssPrepare& stage, const nss::Frame& frame, const std::vector<const Array*>& inputs,
             Array& next_state, Array& result);
void resolve(const op::NssResolve& stage, const nss::Frame& frame, const std::vector<const Array*>& inputs,
             Array& next_state, Array& result);

}  // namespace mf::reference

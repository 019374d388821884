// Shape inference for the image stages.
#pragma once

#include "ir/operands.h"

namespace mf {

Value infer_stage(const op::CellLuminance& cells, const Operands& operands);
Value infer_stage(const op::Exposure& exposure, const Operands& operands);
Value infer_stage(const op::Encode& encode, const Operands& operands);
Value infer_stage(const op::Decode& decode, const Operands& operands);
Value infer_stage(const op::NssPrepare& prepare, const Operands& operands);
Value infer_stage(const op::NssResolve& resolve, const Operands& operands);

}  // namespace mf

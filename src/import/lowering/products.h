#pragma once

#include <functional>

#include "import/lowering/node.h"

namespace mf::lowering {

// Of matrices or stacks of them, of floats or of wide integers.
ValueId multiply_matrices(Emitter& g, ValueId a, ValueId b);

// NumPy's rule: a vector becomes a matrix for `multiply`, and the result loses that axis again.
ValueId multiply_with_vectors(Emitter& g, ValueId a, ValueId b,
                              const std::function<ValueId(ValueId, ValueId)>& multiply);

// A matrix operand of Gemm, transposed if the attribute says so.
ValueId gemm_operand(Emitter& g, const NodeReader& node, ValueId matrix, const char* key);

}  // namespace mf::lowering

// Outputs whose length depends on the data, after a blocking run.
#pragma once

#include "effects/network/ports.h"

namespace mf {

// Of all a network's outputs, from their counts. Fails where one of the `bounds` was too low.
std::vector<Shape> read_true_shapes(const std::vector<GivenTensor>& outputs,
                                    const std::map<std::string, int64_t>& bounds);

// Writes the corner of `shape` densely to the target, which may be the tensor's own memory.
void remove_padding(const GivenTensor& padded, const Shape& shape, const TensorMemory& target);

}  // namespace mf

// Outputs whose length depends on the data, after a blocking run.
#pragma once

#include "effects/network/ports.h"

namespace mf {

// Fails with the complaint for a negative count.
[[noreturn]] void refuse_data(int64_t status, const Complaints& complaints);

// Of all a network's outputs, from their counts. Fails where the run failed a check.
std::vector<Shape> read_true_shapes(const std::vector<GivenTensor>& outputs, const Complaints& complaints);

// Writes the corner of `shape` densely to the target, which may be the tensor's own memory.
void remove_padding(const GivenTensor& padded, const Shape& shape, const TensorMemory& target);

}  // namespace mf

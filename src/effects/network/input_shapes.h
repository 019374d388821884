#pragma once

#include "effects/network/ports.h"

namespace mf {

// The model's inputs with every extent fixed, from named dimensions and examples. Fails, naming the input or
// the dimension, on one that is left free, contradicted or unknown.
std::vector<Port> fix_inputs(const Model& model, const NetworkSettings& settings);

// For each port, the tensor of its name, or null. Fails on a name that is unknown or given twice.
std::vector<const GivenTensor*> match_by_name(const std::vector<Port>& ports,
                                              const std::vector<GivenTensor>& given, const char* role);

}  // namespace mf

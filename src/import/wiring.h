// How a model's nodes hang together, as far as it shows without shapes.
#pragma once

#include "import/model.h"

namespace mf {

// Puts each node after those that it reads. Fails on a cycle, and on a name that is missing or repeated.
void sort_nodes(Model& model);

// Of sorted nodes: drops the nodes, further outputs and weights that no output depends on.
void drop_unused(Model& model);

// Of sorted nodes: marks the inputs whose elements decide a shape. Where that would be a picture or the
// like, the shape would change with each run, and the node is marked as lacking instead.
void find_fixed_inputs(Model& model);

}  // namespace mf

// The standard weights, inside the drop-in so that it stays one file. Pages that no filter reads are never
// loaded.
#include <string_view>

#include "oidn/failure.h"
#include "oidn/recipe.h"

#define MF_WEIGHTS(stem, bytes) extern "C" const std::byte midframe_weights_##stem[];
#include "weights_list.inc"
#undef MF_WEIGHTS

namespace midframe::oidn {

Model load_standard_weights(const std::string& name) {
#define MF_WEIGHTS(stem, bytes) \
  if (name == #stem ".tza") return Model(std::span(midframe_weights_##stem, bytes));
#include "weights_list.inc"
#undef MF_WEIGHTS
  fail(Fault::kUnknown, "the weights ", name, " are not built in");
}

}  // namespace midframe::oidn

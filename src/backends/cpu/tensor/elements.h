// Exact moves of elements, which never pass through floats.
#pragma once

#include <cstdint>

#include "backends/cpu/primitives.h"

namespace mf::cpu {

// Between Rows of any but a float type, and a dense array. Storing wraps around, and whatever is not 0 is
// true.
void load_integers(const Rows& from, int64_t* to);
void store_integers(const int64_t* from, const Rows& to);

// Both have the same type and size.
void copy_rows(const Primitives& primitives, const Rows& from, const Rows& to);

}  // namespace mf::cpu

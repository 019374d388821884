// Passes over MIR steps. Each moves a tensor into a larger one, and carries every view of it over.
#pragma once

#include "compiler/mir/mir.h"

namespace mf {

// Convolutions that read the same pixels alike become one, such as a transformer's three projections.
void merge_siblings(Mir& mir);

// What is copied whole, into a concatenation, an output or another layout, is written there in the first
// place.
enum class Copies { kIntoParts, kAll };
void elide_copies(Mir& mir, Copies which);

}  // namespace mf

// Elides copies, by having the steps before them write to the destination.
#include "compiler/mir/mover.h"

namespace mf {
namespace {

bool is_copy(MirStep& step) {
  const auto* map = step.work<work::Map>();
  const auto* integers = step.work<work::IntegerMap>();
  return (map != nullptr && map->instructions.empty()) ||
         (integers != nullptr && integers->function == Function::kIdentity);
}

}  // namespace

void elide_copies(Mir& mir, Copies which) {
  Mover mover(mir);
  for (MirStep& copy : mir.steps) {
    if (!is_copy(copy)) continue;
    const Strided from = copy.inputs[0];
    const Strided to = copy.output;
    if (which == Copies::kIntoParts && element_count(to.shape) == mir.plan.values[to.value].elements)
      continue;
    const bool converts = mir.type_of(from) != mir.type_of(to);
    if (converts && (!is_float(mir.type_of(from)) || !is_float(mir.type_of(to)))) continue;
    const auto changes = mover.plan_move(from, to, &copy);
    // Other readers would be given another type, and with it perhaps a slower kernel.
    if (!changes || (converts && mover.count_readers(from.value) > 1)) continue;
    copy.drop();
    mover.move(from.value, to.value, *changes);
  }
  drop_dead_steps(mir);
}

}  // namespace mf

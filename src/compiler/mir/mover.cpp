#include "compiler/mir/mover.h"

#include <algorithm>

namespace mf {
namespace {

// In a chain of concatenations, each move carries all the earlier ones' views again. Beyond a few, those
// are paid from a budget, which keeps the work in line with the graph.
constexpr int64_t kFewUses = 16;
constexpr int64_t kVisitsAStep = 64;

}  // namespace

Mover::Mover(Mir& mir) : mir_(mir), budget_(kVisitsAStep * std::ssize(mir.steps)) {
  for (MirStep& step : mir.steps) {
    users_[step.output.value].push_back({&step, -1});
    for (int i = 0; i < std::ssize(step.inputs); ++i) users_[step.inputs[i].value].push_back({&step, i});
  }
}

size_t Mover::count_readers(int value) {
  return std::ranges::count_if(users_[value],
                               [](const Use& use) { return use.input >= 0 && !use.step->is_dropped(); });
}

std::optional<Mover::Changes> Mover::plan_move(const Strided& from, const Strided& to,
                                               const MirStep* ignored) {
  const PlanValue& value = mir_.plan.values[from.value];
  if (value.kind != ValueKind::kTensor || value.binding >= 0 || element_count(from.shape) != value.elements)
    return std::nullopt;
  const std::vector<Use>& uses = users_[from.value];
  if (std::ssize(uses) > kFewUses) {
    budget_ -= std::ssize(uses);
    if (budget_ < 0) return std::nullopt;
  }
  Changes changes;
  for (const auto& [step, input] : uses) {
    if (step == ignored || step->is_dropped()) continue;
    Strided& view = input < 0 ? step->output : step->inputs[input];
    const std::optional<Strided> moved = carried_over(view, from, to);
    const bool meets_itself = input < 0 ? std::ranges::count(step->inputs, to.value, &Strided::value) != 0
                                        : step->output.value == to.value;
    if (!moved || meets_itself || step->does<work::Recurrence>() ||
        (has_access(step->operation, ImageTraits::Access::kWhole) &&
         *moved != Strided{to.value, view.shape, view.strides}) ||
        (step->needs_unit_stride(input) && !moved->has_unit_stride(moved->rank() - 1)))
      return std::nullopt;
    changes.emplace_back(&view, *moved);
  }
  return changes;
}

void Mover::move(int from, int to, const Changes& changes) {
  for (const auto& [view, moved] : changes) *view = moved;
  const std::vector<Use> uses = std::move(users_[from]);
  users_[to].insert(users_[to].end(), uses.begin(), uses.end());
}

}  // namespace mf

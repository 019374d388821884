#include "effects/network/state.h"

#include <algorithm>

namespace mf {

void TiedState::allocate(Executable& plan) const {
  for (const auto& [input, output] : tied_) {
    plan.spare(input);
    plan.spare(output);
  }
}

uint64_t TiedState::bytes(const Executable& plan) const {
  uint64_t bytes = 0;
  for (const auto& [input, output] : tied_)
    bytes += 2 * plan.plan().values[plan.value_of(input)].tensor_bytes();
  return bytes;
}

bool TiedState::suits(const Executable& plan) const {
  return now_.holder && std::ranges::all_of(tied_, [&](const std::pair<int, int>& tie) {
           return plan.shape_of(tie.first) == now_.holder->shape_of(tie.first);
         });
}

const std::shared_ptr<Buffer>& TiedState::buffer(Executable& plan, int binding) const {
  const auto [input, output] = *std::ranges::find_if(
      tied_, [&](const std::pair<int, int>& tie) { return tie.first == binding || tie.second == binding; });
  if (binding == output) return plan.spare(now_.is_swapped ? input : output);
  return (suits(plan) ? *now_.holder : plan).spare(now_.is_swapped ? output : input);
}

void TiedState::use_in(uint64_t frame) const {
  if (now_.holder) now_.holder->use_in(frame);
}

void TiedState::advance(const std::shared_ptr<Executable>& plan) {
  if (tied_.empty()) return;
  had_content_ = now_.has_content && now_.holder == plan;
  now_ = {plan, !now_.is_swapped, !is_reset_pending_};
  version_ = next_version();
}

void TiedState::take_back() {
  if (tied_.empty()) return;
  now_.is_swapped = !now_.is_swapped;
  now_.has_content = had_content_ && !is_reset_pending_;
  version_ = next_version();
}

void TiedState::reset() {
  now_.has_content = false;
  is_reset_pending_ = true;
}

History TiedState::history(const std::shared_ptr<Executable>& plan) {
  const bool has_content = !is_fresh(*plan);
  History history{.numbers = has_content ? std::any(true) : std::any(),
                  .resume = [this, plan](const std::any& numbers) {
                    now_ = {plan, now_.is_swapped, numbers.has_value()};
                    version_ = next_version();
                  }};
  for (const auto& [input, output] : tied_) {
    const PlanValue& value = plan->plan().values[plan->value_of(input)];
    history.pieces.push_back(
        {buffer(*plan, input), 0, static_cast<size_t>(value.tensor_bytes()), has_content ? version_ : 0});
    history.settings.push_back(-1 - static_cast<int>(value.type));  // No extent is negative.
    for (const int64_t extent : plan->shape_of(input)) history.settings.push_back(static_cast<int>(extent));
  }
  return history;
}

}  // namespace mf

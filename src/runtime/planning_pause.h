#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "base/error.h"
#include "compiler/plan.h"

namespace mf {

// A page has no other thread, so it makes an object in two calls with its own tasks between them. The first
// fails with Fault::kBusy once it has the steps of its first plan, and the second takes them from here.
class PlanningPause {
 public:
  static inline PlanningPause* current = nullptr;

  [[nodiscard]] bool is_paused() const { return plan_.has_value(); }
  void clear() { plan_.reset(); }

  // `shapes` are those of the graph's inputs and outputs, which the page could change between the calls.
  Plan take(const std::vector<Shape>& shapes, const std::function<Plan()>& make) {
    current = nullptr;
    std::optional<Plan> made = std::exchange(plan_, std::nullopt);
    if (made && shapes == shapes_) return std::move(*made);
    shapes_ = shapes;
    plan_ = make();
    fail(Fault::kBusy, "planning has paused");
  }

 private:
  std::vector<Shape> shapes_;
  std::optional<Plan> plan_;
};

}  // namespace mf

#pragma once

#include "base/error.h"
#include "plan/planner.h"

namespace mf {

// As plan_tiles, for a device that has run out of memory `halvings` times: each time the working memory is
// halved, as far as tiles allow. Fails with Fault::kUnsupported once they cannot get smaller.
inline void plan_smaller_tiles(Plan& plan, TileLimits limits, int halvings) {
  plan_tiles(plan, limits);
  for (; halvings > 0; --halvings) {
    const uint64_t before = plan.working_bytes();
    limits.max_working_bytes = before / 2;
    plan_tiles(plan, limits);
    if (plan.working_bytes() >= before) fail(Fault::kUnsupported, "there are no smaller tiles");
  }
}

}  // namespace mf

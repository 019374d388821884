// Which uses of memory conflict, with no device.
#include "backends/gpu/executor/hazards.h"

#include <gtest/gtest.h>

#include "runtime/image_overlap.h"

namespace mf::test {
namespace {

// Two steps with outputs of their own, which both take value 0.
bool needs_barrier_between_users_of(StateRole role) {
  Plan plan;
  plan.values = {{.binding = 0, .state = role}, {.binding = 1}, {.binding = 2}};
  plan.steps = {{.inputs = {0}, .output = 1}, {.inputs = {0}, .output = 2}};
  gpu::Hazards hazards(plan);
  EXPECT_FALSE(hazards.needs_barrier(0));
  return hazards.needs_barrier(1);
}

TEST(Hazards, CountTheNextStateAsWritten) {
  EXPECT_FALSE(needs_barrier_between_users_of(StateRole::kPrevious));
  EXPECT_TRUE(needs_barrier_between_users_of(StateRole::kNext));
}

TEST(BufferRanges, OverlapByTheirWholeLengthBeyond32Bits) {
  const auto range = [](int64_t offset, int64_t bytes) {
    return bytes_as_image({.handle = 1}, offset, bytes);
  };
  for (const int64_t bytes : {int64_t{4}, int64_t{3} << 30, int64_t{1} << 32}) {
    EXPECT_TRUE(overlaps(range(0, bytes), range(bytes - 1, 1))) << bytes;
    EXPECT_TRUE(overlaps(range(0, bytes), range(2, bytes))) << bytes;
    EXPECT_FALSE(overlaps(range(0, bytes), range(bytes, bytes))) << bytes;
  }
}

}  // namespace
}  // namespace mf::test

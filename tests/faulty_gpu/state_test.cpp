// A runner's state outlives the GPU, or its loss is an error.
#include "faulty_gpu.h"
#include "support/failures.h"

namespace mf::test {
namespace {

class RunnerState : public Fallback {
 protected:
  void SetUp() override {}  // This GPU has to compute.

  static midframe::Runner summing(const midframe::Device& device) {
    midframe::Builder builder;
    builder.add_input("x", {1});
    builder.add_input("before", {1});
    builder.add_node("Add", {"x", "before"}, {"total"});
    builder.add_output("total");
    const mf_state state{"total", "before"};
    return {device, midframe::Model(builder), {.states = &state, .state_count = 1}};
  }

  static float add(midframe::Runner& runner, float value) {
    const std::vector x{value};
    std::vector<float> total(1);
    runner.run({midframe::tensor("x", {1}, x)}, {midframe::tensor("total", {1}, total)});
    return total[0];
  }
};

TEST_F(RunnerState, MovesToTheCpuAndAResetDoesToo) {
  const midframe::Device device = open();
  midframe::Runner kept = summing(device);
  midframe::Runner cut = summing(device);
  EXPECT_EQ(add(kept, 1), 1);
  EXPECT_EQ(add(kept, 2), 3);
  EXPECT_EQ(add(cut, 5), 5);
  cut.reset();
  lose_the_gpu();
  EXPECT_EQ(add(kept, 4), 7);
  EXPECT_EQ(add(cut, 4), 4);
  expect_one_warning("lost");
}

TEST_F(RunnerState, ThatOnlyTheGpuHadIsMissedUntilAReset) {
  const midframe::Device device = open();
  midframe::Runner runner = summing(device);
  midframe::Buffer x(device, sizeof(float));
  x.write(0, std::as_bytes(std::span<const float>(std::vector{1.0F})));
  runner.run({midframe::tensor(runner.inputs()[0], x)}, {});
  lose_the_gpu();
  expect_failure(MF_ERROR_DEVICE, "lost with the GPU", [&] { add(runner, 2); });
  runner.reset();
  EXPECT_EQ(add(runner, 2), 2);
  EXPECT_EQ(add(runner, 2), 4);
}

}  // namespace
}  // namespace mf::test

// Recording a model whose output feeds its next run.
#include <midframe/midframe.hpp>

#include "allocations.h"
#include "renderer.h"

namespace mf::test {
namespace {

// total = x + before, and y = -total. The state is the total.
class RecordedState : public testing::Test {
 protected:
  static Own<mf_runner> make_runner(mf_device* device) {
    midframe::Builder builder;
    builder.add_input("x", {1, 1, -1, -1});
    builder.add_input("before", {-1, -1, -1, -1});
    builder.add_node("Add", {"x", "before"}, {"total"});
    builder.add_node("Neg", {"total"}, {"y"});
    builder.add_output("y");
    builder.add_output("total");
    const mf_tensor example{sizeof(mf_tensor), "x", MF_TYPE_FLOAT32, 4, {1, 1, 5, 6}};
    const mf_state state{"total", "before"};
    const mf_runner_options options{.struct_size = sizeof(options),
                                    .inputs = &example,
                                    .input_count = 1,
                                    .states = &state,
                                    .state_count = 1};
    return create<mf_runner>(mf_runner_create, device, midframe::Model(builder).get(), &options);
  }

  void record(VkCommandBuffer commands) { check(mf_vulkan_record_run(runner.get(), commands, &job)); }
  // Gives the total.
  float run() {
    renderer.run([&](VkCommandBuffer commands) { record(commands); });
    return -last_of(y);
  }
  static float last_of(const midframe::host::Buffer& buffer) {
    return reinterpret_cast<const float*>(buffer.mapped())[5 * 6 - 1];
  }

  Renderer renderer;
  Own<mf_runner> runner = make_runner(renderer.device());
  midframe::host::Buffer ones = renderer.buffer(std::vector<float>(64, 1));
  midframe::host::Buffer y = renderer.buffer(std::vector<float>(64));
  midframe::host::Buffer total = renderer.buffer(std::vector<float>(64));
  mf_vulkan_tensor inputs[2] = {{sizeof(mf_vulkan_tensor), "x", ones.handle()},
                                {sizeof(mf_vulkan_tensor), "before", total.handle()}};
  mf_vulkan_tensor outputs[2] = {{sizeof(mf_vulkan_tensor), "y", y.handle()},
                                 {sizeof(mf_vulkan_tensor), "total", total.handle()}};
  mf_vulkan_run_job job{sizeof(job), inputs, 1, outputs, 1};
};

TEST_F(RecordedState, GoesOnWithinAFrameAndResetsWithoutAllocating) {
  renderer.run([&](VkCommandBuffer commands) {
    const HostAllocations allocations;
    for (int i = 0; i < 5; ++i) {
      if (i == 2) check(mf_runner_reset(runner.get()));
      record(commands);
    }
    EXPECT_EQ(allocations.count(), 0);
  });
  EXPECT_EQ(last_of(y), -3);
  EXPECT_EQ(run(), 4);
}

TEST_F(RecordedState, IsCopiedOutAndTakenIn) {
  EXPECT_EQ(run(), 1);
  job.output_count = 2;
  EXPECT_EQ(run(), 2);
  EXPECT_EQ(last_of(total), 2);
  job.output_count = 1;
  EXPECT_EQ(run(), 3);
  job.input_count = 2;
  EXPECT_EQ(run(), 3);
  job.input_count = 1;
  EXPECT_EQ(run(), 4);
}

TEST_F(RecordedState, MovesOnOnlyWithTheLastRangeAndStartsAfreshAtAnotherSize) {
  EXPECT_EQ(run(), 1);
  job.step_count = 1;
  run();
  run();  // Abandons the range before.
  check(mf_runner_reset(runner.get()));
  job.first_step = 1;
  job.step_count = 0;
  EXPECT_EQ(run(), 2);
  job.first_step = 0;
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run(), 2);

  check(mf_runner_prepare(runner.get(), 8, 7, MF_PREPARE_WAIT));
  job.width = 8;
  job.height = 7;
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run(), 2);
  job.width = job.height = 0;
  EXPECT_EQ(run(), 1);
}

}  // namespace
}  // namespace mf::test

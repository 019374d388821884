// MF_DEVICE_SHARE_MEMORY. The drop-in's tests measure what sharing saves.
#include <gtest/gtest.h>

#include <future>
#include <midframe/midframe.hpp>
#include <numeric>

#include "support/failures.h"

namespace mf::shared_memory {
namespace {

using Floats = std::vector<float>;

class SharedMemory : public testing::TestWithParam<const char*> {
 protected:
  midframe::Device device_{{.id = GetParam(), .flags = MF_DEVICE_SHARE_MEMORY}};
};

// Takes the sum of all elements from each. The sum passes through working memory.
class Centring {
 public:
  Centring(const midframe::Device& device, int64_t count) : count_(count), runner_(device, model_of(count)) {}

  void check(const mf_run_job& job = {}) {
    Floats x(count_);
    std::iota(x.begin(), x.end(), 1.0F);
    Floats y(count_);
    runner_.run({midframe::tensor("x", {count_}, x)}, {midframe::tensor("y", {count_}, y)}, job);
    const int64_t sum = count_ * (count_ + 1) / 2;
    for (float& value : x) value -= static_cast<float>(sum);
    EXPECT_EQ(y, x);
  }

 private:
  static midframe::Model model_of(int64_t count) {
    midframe::Builder builder;
    builder.add_input("x", {count});
    builder.add_node("ReduceSum", {"x"}, {"sum"});
    builder.add_node("Sub", {"x", "sum"}, {"y"});
    builder.add_output("y");
    return midframe::Model(builder);
  }

  int64_t count_;
  midframe::Runner runner_;
};

TEST_P(SharedMemory, JobsOnSeveralThreadsTakeTurnsWhileRunnersComeAndGo) {
  Centring small(device_, 10);
  auto other = std::async(std::launch::async, [&] {
    for (int round = 0; round < 10; ++round) Centring(device_, 1000).check();
  });
  do {
    small.check();
  } while (other.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  other.get();
  small.check();
}

TEST_P(SharedMemory, ACallbackCannotRunAnotherJob) {
  Centring outer(device_, 10);
  struct Inner {
    Centring job;
    int tries = 0;
  } inner{{device_, 10}};
  const mf_progress_fn progress = [](void* user, double done) -> int32_t {
    if (done == 0 || done == 1) return 1;
    ++static_cast<Inner*>(user)->tries;
    test::expect_failure(MF_ERROR_BUSY, "cannot use the memory that the job shares",
                         [&] { static_cast<Inner*>(user)->job.check(); });
    return 1;
  };
  outer.check({.progress = progress, .progress_user = &inner});
  EXPECT_GT(inner.tries, 0);
  inner.job.check();
}

INSTANTIATE_TEST_SUITE_P(Cpu, SharedMemory, testing::Values("cpu"));
#ifdef MIDFRAME_TEST_VULKAN
INSTANTIATE_TEST_SUITE_P(Vulkan, SharedMemory, testing::Values("vulkan"));
#endif

}  // namespace
}  // namespace mf::shared_memory

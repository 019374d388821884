// What the CPU back end promises beyond the right values: the same bits on any threads, and no trace left.
#include "backends/cpu/cpu_device.h"

#include <cfenv>
#include <cfloat>
#include <future>

#include "support/faults.h"
#include "support/networks.h"

namespace mf::test {
namespace {

constexpr Extent kSize{150, 94};

// A small U-Net, in several blocks, on one device.
class Job {
 public:
  explicit Job(const DeviceOptions& options) : Job(cpu::create_device(options)) {}

  explicit Job(const std::shared_ptr<Device>& device) {
    Network net(kSize, 1);
    const Case test_case = net.finish(net.unet(2, 24));
    Target target = device->target(ElementType::kFloat32);
    target.subtile_bytes = 1 << 20;
    auto plan = std::make_shared<Plan>(plan_steps(test_case.graph, target));
    plan_tiles(*plan);
    executor_ = device->create_executor(plan);

    // The requested scale, three images and the output.
    bindings_.resize(plan->binding_count);
    images_.resize(bindings_.size(), std::vector<float>(kSize.area() * 3));
    for (size_t i = 1; i < bindings_.size(); ++i) {
      if (i + 1 < bindings_.size())
        images_[i].assign(test_case.bound[i].elements.begin(), test_case.bound[i].elements.end());
      bindings_[i].image = dense_image(kSize, 3, ElementType::kFloat32);
      bindings_[i].image.host = reinterpret_cast<std::byte*>(images_[i].data());
    }
  }

  std::vector<float> run(const RunControl& control = {}) {
    std::ranges::fill(images_.back(), -1.0F);
    executor_->run(bindings_, control);
    return images_.back();
  }

 private:
  std::unique_ptr<Executor> executor_;
  std::vector<std::vector<float>> images_;
  std::vector<Binding> bindings_;
};

const std::vector<float>& on_one_thread() {
  static const std::vector<float> result = Job({.threads = 1}).run();
  return result;
}

TEST(CpuDevice, GivesTheSameBitsOnAnyNumberOfThreads) {
  ASSERT_GT(std::ranges::max(on_one_thread()), 0);
  for (const int threads : {2, 3, 16, 61}) {
    Job job({.threads = threads});
    EXPECT_TRUE(job.run({.poison_memory = true}) == on_one_thread()) << threads << " threads";
    EXPECT_TRUE(job.run() == on_one_thread()) << threads << " threads, again";
  }
}

TEST(CpuDevice, RunsOnAHostsJobSystem) {
  size_t most_tasks = 0;
  const auto backwards = [&](size_t count, void (*task)(void*, size_t), void* context) {
    most_tasks = std::max(most_tasks, count);
    while (count > 0) task(context, --count);
  };
  EXPECT_TRUE(Job({.threads = 5, .parallel_for = backwards}).run() == on_one_thread());
  EXPECT_EQ(most_tasks, 5);
}

TEST(CpuDevice, ServesSeveralRunnersAtOnce) {
  const std::shared_ptr<Device> device = cpu::create_device({.threads = 3});
  std::vector<std::future<std::vector<float>>> results(4);
  for (auto& result : results) result = std::async(std::launch::async, [&] { return Job(device).run(); });
  for (auto& result : results) EXPECT_TRUE(result.get() == on_one_thread());
}

TEST(CpuDevice, StaysUsableAfterACancel) {
  Job job({.threads = 2});
  expect_fault(Fault::kCancelled, "cancelled",
               [&] { job.run({.keep_going = [](double fraction) { return fraction < 0.5; }}); });
  EXPECT_TRUE(job.run() == on_one_thread());
}

bool keeps_subnormals() {
  volatile float value = FLT_MIN;
  value = value / 2;
  return value != 0;
}

// One third rounds up to nearest.
bool rounds_down() {
  volatile float value = 1;
  value = value / 3;
  return value < 0.33333333;
}

TEST(CpuDevice, NeitherUsesNorChangesTheHostsFloatingPointMode) {
  const std::vector<float>& expected = on_one_thread();
  Job job({.threads = 1});
  const auto has_hosts_mode = [] { return rounds_down() && keeps_subnormals(); };
  bool callbacks_had_it = true;
  std::fesetround(FE_DOWNWARD);
  const std::vector<float> result = job.run({.keep_going = [&](double) {
    callbacks_had_it = callbacks_had_it && has_hosts_mode();
    return true;
  }});
  const bool has_it_afterwards = has_hosts_mode();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(callbacks_had_it);
  EXPECT_TRUE(has_it_afterwards);
  EXPECT_TRUE(result == expected);
}

TEST(CpuDevice, RefusesASimdTargetByName) {
  for (const std::string& words : {std::string("'mmx'"), cpu::available_simd_targets().back()})
    expect_fault(Fault::kUnsupported, words, [] { cpu::create_device({}, "mmx"); });
}

TEST(CpuDevice, RefusesAnImpossibleBuffer) {
  expect_fault(Fault::kOutOfMemory, "bytes of host memory",
               [] { cpu::create_device({.threads = 1})->create_buffer(SIZE_MAX - 8); });
}

// The layouts that only this back end has.
class CpuKernels : public testing::TestWithParam<std::string> {
 protected:
  static void check(Case test_case) {
    expect_matches_reference({.name = GetParam(), .simd_target = GetParam()}, std::move(test_case));
  }
};

TEST_P(CpuKernels, ConvolveIntoFourChannelsOrFewer) {
  for (const int outputs : {1, 2, 4}) {
    SCOPED_TRACE(outputs);
    Network net({37, 21}, 2);
    const ValueId fine = net.layer(net.conv(net.input(), 22), outputs);
    const ValueId coarse = net.pool(net.conv(fine, outputs));
    const ValueId joined = net.join({net.up(net.conv(coarse, 19)), fine});
    check(net.finish(net.conv(joined, outputs)));
  }
}

TEST_P(CpuKernels, ConvolveWithWeightsTooLargeForTheCache) {
  // Narrow and tall, so that a full batch spans many rows of tiles.
  Network net({20, 110}, 3);
  check(net.finish(net.layer(net.conv(net.input(), 70), 100)));
}

INSTANTIATE_TEST_SUITE_P(All, CpuKernels, testing::ValuesIn(cpu::available_simd_targets()),
                         [](const auto& target) { return target.param; });

}  // namespace
}  // namespace mf::test

// Sharing loops between threads, and how many threads there should be.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "backends/cpu/team.h"
#include "base/machine.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace mf::cpu {
namespace {

TEST(CpuTeam, GivesEachItemToOneWorkerOnce) {
  constexpr int kWorkers = 7;
  constexpr int kLargestBatch = 4;
  Team team(std::make_shared<ThreadPool>(kWorkers, nullptr));
  for (int count = 0; count < 300; ++count) {
    std::vector<std::atomic<int>> visits(count);
    std::vector<std::atomic<bool>> is_busy(kWorkers);
    team.for_each_batch(count, kLargestBatch, Subnormals::kKeep, [&](const Batch& batch) {
      EXPECT_FALSE(is_busy.at(batch.worker).exchange(true));
      EXPECT_LE(batch.end - batch.first, kLargestBatch);
      for (int item = batch.first; item < batch.end; ++item) ++visits.at(item);
      std::this_thread::yield();
      is_busy[batch.worker] = false;
    });
    ASSERT_TRUE(std::ranges::all_of(visits, [](int times) { return times == 1; })) << count << " items";
  }
}

TEST(CpuTeam, WakesEveryWorker) {
  constexpr int kWorkers = 4;
  Team team(std::make_shared<ThreadPool>(kWorkers, nullptr));
  // Lets the workers fall asleep.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<unsigned> arrived = 0;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  team.for_each_batch(kWorkers, 1, Subnormals::kKeep, [&](const Batch& batch) {
    arrived |= 1U << batch.worker;
    while (arrived != 0b1111 && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 0b1111);
}

class ControlGroups : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << content;
  }
  [[nodiscard]] std::optional<int> cores() const { return control_group_cores(root_ / "membership", root_); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "groups-" + std::to_string(std::random_device()());
};

TEST_F(ControlGroups, TakeTheTightestQuotaOfAGroupAndItsAncestors) {
  EXPECT_EQ(cores(), std::nullopt);
  write("membership", "0::/farm/job\n");
  write("farm/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cores(), std::nullopt);
  write("cpu.max", "800000 100000\n");
  write("farm/cpu.max", "250000 100000\n");
  EXPECT_EQ(cores(), 3);
}

TEST_F(ControlGroups, ReadVersionOne) {
  write("membership", "5:cpuset:/other\n4:cpu,cpuacct:/job\n");
  write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cores(), std::nullopt);
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cores(), 1);
}

#ifdef __linux__
int allowed_cores() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return CPU_COUNT(&allowed);
}

void pin_this_thread() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
}

TEST(UsableCores, FollowTheMainThreadsAffinityMask) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
  pin_this_thread();
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof(before), &before);
}

TEST(UsableCores, AreAllThereForAPinnedRenderThread) {
  const int usable = usable_cores();
  const int allowed = allowed_cores();
  std::thread([&] {
    pin_this_thread();
    EXPECT_EQ(usable_cores(), usable);
    unpin_this_thread();
    EXPECT_EQ(allowed_cores(), allowed);
  }).join();
}
#endif

}  // namespace
}  // namespace mf::cpu

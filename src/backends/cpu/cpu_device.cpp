#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "backends/cpu/cpu_executor.h"
#include "backends/cpu/host_buffer.h"
#include "backends/cpu/team.h"
#include "base/error.h"
#include "base/files.h"
#include "base/machine.h"
#include "base/steady_clock.h"

namespace mf::cpu {
namespace {

// Small enough for a fusion group's values to stay in L3, and large enough for halos to cost a few percent
// and for a launch to give 16 threads several batches each. It must not depend on the thread count or the
// machine: sub-tiles place the tiles, and a tile's place decides its rounding.
constexpr uint64_t kSubtileBytes = uint64_t{32} << 20;

// Those that this processor can run, best first.
std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> found;
#ifdef __x86_64__
  // What Highway compiles each target with. These checks include the operating system's support.
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) found.push_back(&kAvx512VnniKernels);
  if (has_avx512) found.push_back(&kAvx512Kernels);
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) found.push_back(&kAvx2VnniKernels);
  if (has_avx2) found.push_back(&kAvx2Kernels);
#endif
  found.push_back(&kBaselineKernels);
  return found;
}

// Null when there is none of that name.
const Kernels* find_kernels(const std::string& name) {
  for (const Kernels* kernels : runnable_kernels())
    if (name.empty() || name == kernels->name) return kernels;
  return nullptr;
}

DeviceInfo describe(const Kernels& kernels, int threads) {
  return {.id = "cpu",
          .name = processor_name(),
          .driver = kernels.name,
          .kind = DeviceKind::kCpu,
          .threads = threads,
          .memory_bytes = physical_memory_bytes()};
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const Kernels& kernels, std::shared_ptr<ThreadPool> pool, bool shares_memory)
      : kernels_(kernels),
        services_{std::move(pool), pool_if<WorkingPool>(shares_memory),
                  pool_if<SharedWeights>(shares_memory)},
        input_copies_(pool_if<InputCopyPool>(shares_memory)) {}

  [[nodiscard]] DeviceInfo info() const override { return describe(kernels_, services_.threads->workers()); }

  [[nodiscard]] Target target(ElementType /*precision*/) const override {
    return {.channel_block = kBlock,
            .value_alignment = kCacheLineBytes,
            .subtile_bytes = kSubtileBytes,
            .subtile_granule = kTile,
            // Tensors have Winograd's tiles too, if smaller ones.
            .least_partition_convs = 3,
            .convolves_picks = true,
            .repeats_packing = true};
  }

  [[nodiscard]] uint64_t fixed_bytes(const Plan& plan) const override {
    return executor_fixed_bytes(plan, kernels_, services_.threads->workers());
  }

  std::unique_ptr<Executor> create_executor(std::shared_ptr<const Plan> plan,
                                            const Executor* /*sibling*/) override {
    return make_executor(std::move(plan), kernels_, services_);
  }

  std::shared_ptr<Buffer> create_buffer(size_t bytes) override { return std::make_shared<HostBuffer>(bytes); }
  [[nodiscard]] std::shared_ptr<InputCopyPool> input_copies() const override { return input_copies_; }

  // The best of several short trials, since other work on the machine can only lower one.
  double measure_peak(ElementType /*precision*/) override {
    using Clock = SteadyClock;
    constexpr int kTrials = 10;
    constexpr std::chrono::milliseconds kTrialTime{50};
    constexpr int kRounds = 20000;  // Under 100 us.
    Team team(services_.threads);
    double best = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::atomic<uint64_t> operations = 0;
      const Clock::time_point start = Clock::now();
      team.for_each_batch(team.workers(), 1, Subnormals::kFlush, [&](const Batch& /*batch*/) {
        while (Clock::now() < start + kTrialTime)
          operations += static_cast<uint64_t>(kernels_.exercise(kRounds));
      });
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      best = std::max(best, static_cast<double>(operations) / elapsed.count());
    }
    return best;
  }

 private:
  const Kernels& kernels_;
  Services services_;
  std::shared_ptr<InputCopyPool> input_copies_;
};

}  // namespace

std::vector<std::string> available_simd_targets() {
  std::vector<std::string> names;
  for (const Kernels* kernels : runnable_kernels()) names.emplace_back(kernels->name);
  return names;
}

DeviceInfo describe_device() {
  const Kernels* chosen = find_kernels(environment_variable("MIDFRAME_SIMD"));
  return describe(chosen != nullptr ? *chosen : *runnable_kernels().front(), usable_cores());
}

std::shared_ptr<Device> create_device(const DeviceOptions& options, const std::string& simd_target) {
  const std::string name = simd_target.empty() ? environment_variable("MIDFRAME_SIMD") : simd_target;
  const Kernels* kernels = find_kernels(name);
  if (kernels == nullptr) {
    std::string choices;
    for (const std::string& choice : available_simd_targets())
      choices += (choices.empty() ? "" : ", ") + choice;
    fail(Fault::kUnsupported, "the SIMD target '", name, "' is not one that this processor runs: ", choices);
  }
  const int threads = options.threads > 0 ? options.threads : usable_cores();
  auto pool = std::make_shared<ThreadPool>(threads, options.parallel_for);
  if (pool->workers() < threads)
    options.warn(text("running on ", pool->workers(), " threads, as ", threads, " could not be started"));
  return std::make_shared<CpuDevice>(*kernels, std::move(pool), options.shares_memory);
}

}  // namespace mf::cpu

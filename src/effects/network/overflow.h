// Tells whether fp16 has spoilt a network's outputs, and at which step.
//
// A tensor's sum stands for it, since it is NaN or infinite if any element is. A probe is the same network
// with one output: the sums of its inputs, of its outputs, and of its steps' results. Comparing a probe in
// fp16 with one in fp32 tells an overflow from the model's own NaN.
#pragma once

#include <optional>

#include "effects/network/ports.h"
#include "runtime/instance.h"

namespace mf {

// Sums a network's outputs after each run. That is a plan of its own, so that recordings do not pay for it.
class OutputSums {
 public:
  OutputSums(std::shared_ptr<Device> device, const std::vector<Port>& ports)
      : device_(std::move(device)), ports_(ports) {}

  // Whether the device is quicker at it than one thread of the host.
  static bool are_large(const std::vector<Port>& ports);
  std::vector<float> of(const std::vector<GivenTensor>& outputs);

 private:
  std::shared_ptr<Device> device_;
  const std::vector<Port>& ports_;
  std::optional<Instance> on_device_;
};

// On the host. It is 0 for any tensor whose elements are all finite.
float sum_of(const GivenTensor& tensor);
bool are_finite(std::span<const float> sums);

StepNames step_names(const Plan& plan);
// Returns a probe's output, and lists the steps whose sums end it.
ValueId add_probes(Graph& graph, const std::vector<ValueId>& outputs, const StepNames& steps,
                   std::vector<std::string>& probed_steps);

// The first of `narrow` that is not finite, unless the model's own arithmetic makes it so, as `wide` tells.
std::optional<size_t> find_spoilt(std::span<const float> narrow, std::span<const float> wide);
// From the whole outputs of the two probes.
[[noreturn]] void fail_for_overflow(const std::string& output, const std::vector<std::string>& steps,
                                    std::span<const float> narrow, std::span<const float> wide);

}  // namespace mf

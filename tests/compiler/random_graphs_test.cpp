// Seeded random graphs: their results, with passes on and off, and their memory.
#include "support/random_graphs.h"

#include "compiler/schedule.h"
#include "support/pictures.h"

namespace mf::test {
namespace {

class RandomGraphs : public testing::TestWithParam<KernelSet> {};

// An output that is zero throughout, as x - x is, cannot be judged. The tolerance is relative to an output's
// largest element, and so would leave no room for rounding.
bool has_output_that_cancels(const TensorCase& net) {
  std::vector<reference::Array> arrays;
  arrays.reserve(net.inputs.size() + net.graph.outputs().size());
  for (const Tensor& input : net.inputs) arrays.push_back(reference::to_array(input));
  for (const ValueId id : net.graph.outputs()) {
    const Value& output = net.graph.value(id);
    arrays.push_back(
        reference::to_array({output.type, output.shape,
                             std::vector<std::byte>(element_count(output.shape) * size_of(output.type))}));
  }
  reference::evaluate(net.graph, arrays);
  return std::ranges::any_of(
      std::span(arrays).subspan(net.inputs.size()), [](const reference::Array& output) {
        return !output.elements.empty() &&
               std::ranges::all_of(output.elements, [](double value) { return std::abs(value) < 1e-12; });
      });
}

TEST_P(RandomGraphs, AgreeWithTheReferenceWithPassesOnAndOff) {
  // A software GPU takes about a second to compile one.
  const unsigned count = (GetParam().simd_target.empty() ? 4 : 100) * (is_full_run() ? 20 : 1);
  // The seeds depend on the name, so that the sets of kernels cover more graphs between them.
  const auto first =
      static_cast<unsigned>(10'000 * GetParam().name.size() + 100'000 * GetParam().name.back());
  for (unsigned seed = first, checked = 0; checked < count && !HasFailure(); ++seed) {
    TensorCase net = random_graph(seed);
    if (has_output_that_cancels(net)) continue;
    ++checked;
    net.slack = 4;  // For up to sixteen layers.
    for (const bool fuses : {true, false}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << (fuses ? "" : ", without passes"));
      net.fuses = fuses;
      expect_tensors_match(GetParam(), net);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, RandomGraphs, testing::ValuesIn(tensor_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

// Follows the launches: a write destroys every other value that it overlaps, and none may be used afterwards.
// Returns what went wrong, if anything.
std::string find_overlap(const Plan& plan) {
  std::vector<bool> is_written(plan.values.size());
  std::vector<bool> is_destroyed(plan.values.size());
  Scheduler scheduler(plan);
  for (const Tile& tile : list_tiles(plan)) {
    for (const Launch& launch : scheduler.launches(tile)) {
      const Step& step = plan.steps[launch.step];
      const PlanValue& output = plan.values[step.output];
      // Blocked tensors are made anew for each sub-tile; a strided one may be written in parts.
      if (output.kind == ValueKind::kBlocked) is_destroyed[step.output] = false;
      if (is_destroyed[step.output]) return "a part of " + output.name + " was lost";
      is_written[step.output] = true;
      for (size_t id = 0; id < plan.values.size(); ++id) {
        if (is_written[id] && &plan.values[id] != &output &&
            plan.values[id].allocation.overlaps(output.allocation))
          is_destroyed[id] = true;
      }
      for (const int id : step.inputs) {
        const PlanValue& input = plan.values[id];
        if (is_destroyed[id]) return step.name + " reads " + input.name + ", which was overwritten";
        if (input.allocation.buffer < 0) continue;
        if (!is_written[id]) return step.name + " reads " + input.name + " too early";
        if (input.allocation.bytes < input.tensor_bytes() ||
            input.allocation.offset + input.allocation.bytes > plan.buffer_bytes[input.allocation.buffer])
          return input.name + " does not fit its place";
        if (!plan.target.may_read_and_write_one_buffer && input.allocation.buffer == output.allocation.buffer)
          return step.name + " reads and writes one buffer";
      }
    }
  }
  return "";
}

TEST(RandomPlans, NeverOverlapTwoLiveValues) {
  int reusing = 0;
  int caught = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const Graph graph = random_graph(seed).graph;
    Target target{.may_read_and_write_one_buffer = seed % 3 != 0};
    if (seed % 5 == 0) target.max_buffer_bytes = 1 << 20;
    if (seed % 7 == 0) target.subtile_bytes = 20'000;
    for (const bool fuses : {true, false}) {
      Plan plan = plan_steps(graph, target, {fuses});
      plan_tiles(plan);
      ASSERT_EQ(find_overlap(plan), "") << "seed " << seed;
      uint64_t total = 0;
      for (PlanValue& value : plan.values) {
        total += value.allocation.bytes;
        value.allocation.offset = 0;
      }
      reusing += total > plan.working_bytes() ? 1 : 0;
      caught += find_overlap(plan).empty() ? 0 : 1;
    }
  }
  EXPECT_GT(reusing, 300) << "too few plans reuse memory to prove anything";
  EXPECT_GT(caught, 300) << "the check misses values that all start at 0";
}

}  // namespace
}  // namespace mf::test

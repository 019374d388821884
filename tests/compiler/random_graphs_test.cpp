// Seeded random graphs: their results, with passes on and off, and their memory.
#include "support/random_graphs.h"

#include "compiler/schedule.h"
#include "support/pictures.h"

namespace mf::test {
namespace {

class RandomGraphs : public testing::TestWithParam<KernelSet> {};

// The elements of every value. With `rounds`, each node's result is stored as floats.
std::vector<reference::Array> evaluate_all(const TensorCase& net, bool rounds) {
  std::vector<reference::Array> values;
  values.reserve(net.graph.values().size());
  for (const Value& value : net.graph.values()) {
    values.push_back(value.constant ? reference::to_array(*value.constant)
                                    : reference::Array{.shape = value.shape, .type = value.type});
  }
  for (size_t i = 0; i < net.inputs.size(); ++i)
    values[net.graph.inputs()[i]] = reference::to_array(net.inputs[i]);
  for (const Node& node : net.graph.nodes()) {
    std::vector<const reference::Array*> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) operands.push_back(&values[id]);
    reference::evaluate_node(node.op, operands, values[node.output]);
    for (double& element : values[node.output].elements)
      element = rounds ? static_cast<float>(element) : element;
  }
  return values;
}

// The tolerance is relative to an output's largest element. That leaves no room for a kernel's rounding where
// the output cancels, as x - x does, or nearly so, as the norm of equal values does. In the second case,
// storing exact results as floats already takes an eighth of the tolerance.
bool has_output_that_cancels(const TensorCase& net) {
  const std::vector<reference::Array> exact = evaluate_all(net, false);
  const std::vector<reference::Array> rounded = evaluate_all(net, true);
  return std::ranges::any_of(net.graph.outputs(), [&](ValueId id) {
    double largest = 0;
    double error = 0;
    for (size_t i = 0; i < exact[id].elements.size(); ++i) {
      largest = std::max(largest, std::abs(exact[id].elements[i]));
      error = std::max(error, std::abs(rounded[id].elements[i] - exact[id].elements[i]));
    }
    return !exact[id].elements.empty() && (largest < 1e-12 || error > 1e-5 * largest);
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

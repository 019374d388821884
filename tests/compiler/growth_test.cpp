// Plans for wide and deep graphs stay in line with the graph.
#include <algorithm>

#include "compiler/cost.h"
#include "compiler/occupancy.h"
#include "compiler/passes/rewriter.h"
#include "compiler/schedule.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

constexpr int kBranches = 300;

Plan whole_plan(const TensorCase& net) {
  Plan plan = plan_steps(net.graph, {});
  plan_tiles(plan);
  return plan;
}

TEST(Growth, ManyProductsIntoOneConcatenationNeedFewValues) {
  for (const int columns : {4, 5}) {
    TensorCase net;
    const ValueId x = net.input({2, 8});
    std::vector<ValueId> parts(kBranches);
    for (ValueId& part : parts) part = net.linear(x, columns);
    net.output(net.add(op::Concat{0}, parts));
    EXPECT_LT(expect_tensors_match(all_kernel_sets()[0], net).values.size(), 5 * kBranches);
  }
}

TEST(Growth, SiblingsThatAreUsedInTurnAreNotAllHeldAtOnce) {
  TensorCase net;
  const ValueId x = net.input({64, 8});
  ValueId largest = x;
  for (int i = 0; i < kBranches; ++i) largest = net.apply(Function::kMax, {largest, net.linear(x, 8)});
  EXPECT_LT(whole_plan(net.output(largest)).working_bytes(), size_t{kBranches} / 4 * 64 * 8 * sizeof(float));
}

TEST(Growth, FunctionsAreNotCopiedIntoEachOfManyParts) {
  TensorCase net;
  std::vector<ValueId> parts(kBranches);
  for (ValueId& part : parts) part = net.apply(Function::kAbs, {net.input({3})});
  ValueId whole = net.add(op::Concat{0}, parts);
  for (int i = 0; i < 20; ++i) whole = net.apply(Function::kSin, {whole});
  EXPECT_LE(Rewriter(net.output(whole).graph, {}).run().nodes().size(), 2 * net.graph.nodes().size());
}

TEST(Growth, ManyFeatureMapsAreStackedOnce) {
  const auto traffic = [](int branches) {
    TensorCase net;
    const ValueId x = net.input({1, 16, 24, 24});
    std::vector<ValueId> parts(branches);
    for (ValueId& part : parts) part = net.conv(x, 16, 3, {.pad = {1, 1, 1, 1}});
    const Plan plan = whole_plan(net.output(net.add(op::Concat{1}, parts)));
    Scheduler scheduler(plan);
    double bytes = 0;
    for (const Tile& tile : list_tiles(plan))
      for (const Launch& launch : scheduler.launches(tile)) bytes += moved_bytes(plan, launch);
    return bytes;
  };
  EXPECT_LT(traffic(80), 2.5 * traffic(40));
}

TEST(Growth, ALongChainOfConcatenationsKeepsEveryPart) {
  TensorCase net;
  const ValueId x = net.input({2, 3});
  ValueId whole = x;
  for (int i = 0; i < 2 * kBranches; ++i)
    whole =
        net.add(op::Concat{1}, {whole, net.apply(Function::kAdd, {x, net.scalar(static_cast<float>(i))})});
  expect_tensors_match(all_kernel_sets()[0], net.output(whole));
}

TEST(Occupancy, FindsTheLowestGap) {
  constexpr int kSteps = 37;
  constexpr size_t kBytes = 2000;
  std::mt19937 random(1);
  Occupancy occupancy(kSteps - 1);
  std::vector is_taken(kBytes, std::vector<bool>(kSteps));
  for (int i = 0; i < 200; ++i) {
    const auto first = static_cast<int>(random() % kSteps);
    const int last = std::min(first + static_cast<int>(random() % 12), kSteps - 1);
    const size_t bytes = 1 + random() % 9;
    const auto is_free = [&](const std::vector<bool>& steps) {
      return std::count(steps.begin() + first, steps.begin() + last + 1, true) == 0;
    };
    size_t lowest = 0;
    while (!std::ranges::all_of(std::span(is_taken).subspan(lowest, bytes), is_free)) ++lowest;
    ASSERT_EQ(occupancy.find_gap(first, last, bytes), lowest);
    occupancy.take(first, last, lowest, bytes);
    for (std::vector<bool>& steps : std::span(is_taken).subspan(lowest, bytes))
      std::fill(steps.begin() + first, steps.begin() + last + 1, true);
  }
}

}  // namespace
}  // namespace mf::test

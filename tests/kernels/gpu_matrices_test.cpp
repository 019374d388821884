// The matrix kernels in the shapes of other vendors, and with fp16 sums.
#include "support/networks.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;

void expect_kernels(const KernelSet& kernels, const Plan& plan, std::initializer_list<const char*> wanted) {
  const std::string names = kernel_names(kernels, plan);
  for (const char* name : wanted)
    EXPECT_NE(names.find(name), std::string::npos) << names << "lacks: " << name;
}

class EmulatedMatrices : public testing::TestWithParam<KernelSet> {};

TEST_P(EmulatedMatrices, ConvolveBlockedTensors) {
  Network net({75, 13}, 1);
  const ValueId input = net.input();
  const Case test_case = net.finish(net.layer(net.join({net.up(net.pool(net.layer(input, 21))), input}), 21));
  expect_kernels(GetParam(), expect_matches_reference(GetParam(), test_case), {"standard_conv"});
}

TEST_P(EmulatedMatrices, ConvolveMultiplyAndAttendOnTensors) {
  TensorCase net;
  net.output(net.linear(net.input({70, 44}), 36));
  net.output(net.add(op::MatMul{}, {net.input({2, 21, 40}), net.input({2, 40, 13})}));
  const ValueId bytes = net.add(op::Transpose{{0, 3, 1, 2}}, {net.input({1, 9, 11, 24}, kInt8, -127, 127)});
  net.output(net.quantized_conv(bytes, 20, 3, {.pad = {1, 1, 1, 1}}, true));
  net.output(net.add(op::Attention{0.2F},
                     {net.input({1, 2, 35, 24}), net.input({1, 2, 70, 24}), net.input({1, 2, 70, 20})}));
  expect_kernels(GetParam(), expect_tensors_match(GetParam(), net),
                 {"standard_product_conv ", "standard_product_matmul", "standard_product_conv_int8",
                  "standard_attention"});
}

INSTANTIATE_TEST_SUITE_P(All, EmulatedMatrices, testing::ValuesIn(emulated_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

class HalfSums : public testing::TestWithParam<KernelSet> {};

TEST_P(HalfSums, AreUsedOnlyWhereAllowed) {
  Network net({37, 21}, 2);
  const ValueId input = net.input();
  Case test_case = net.finish(net.layer(net.join({net.up(net.pool(net.layer(input, 8))), input}), 8));
  test_case.allows_half_sums = true;
  Plan plan = expect_matches_reference(GetParam(), test_case);
  expect_kernels(GetParam(), plan, {"_half_sums"});
  plan.allows_half_sums = false;
  EXPECT_EQ(kernel_names(GetParam(), plan).find("_half_sums"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(All, HalfSums, testing::ValuesIn(matrix_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test

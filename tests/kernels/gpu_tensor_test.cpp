// What is particular to the GPU's kernels on tensors: which are chosen, their larger tiles, and their limits.
#include <algorithm>

#include "backends/gpu/program.h"
#include "backends/gpu/spirv.h"
#include "backends/gpu/target.h"
#include "backends/gpu/vulkan/float_controls.h"
#include "base/files.h"
#include "effects/network/network.h"
#include "import/formats.h"
#include "support/faults.h"
#include "support/npy.h"
#include "support/pictures.h"
#include "support/tensor_harness.h"

namespace mf::test {
namespace {

using enum ElementType;

Plan plan_for_webgpu(const TensorCase& net, const gpu::DeviceCaps& caps) {
  return plan_steps(net.graph, gpu::make_target(caps, kFloat32));
}

TEST(GpuProgram, RefusesAnInputTooLargeToBindWithItsSizeAndTheLimit) {
  TensorCase net;
  const ValueId table = net.graph.add_input("table", ValueKind::kTensor, {40'000, 1000}, kFloat32);
  net.output(net.add(op::Gather{0}, {table, net.input({3}, kInt32, 0, 9)}));
  for (const char* words : {"'table'", "160000000", "134217728"})
    expect_fault(Fault::kUnsupported, words, [&] { gpu::make_program(plan_for_webgpu(net, {}), {}); });
}

TEST(GpuProgram, SpreadsWeightsOverBuffersThatTheDeviceAllows) {
  const gpu::DeviceCaps small{.max_binding_bytes = 20'000, .max_buffer_bytes = 40'000};
  TensorCase net;
  ValueId x = net.input({2, 64});
  for (int layer = 0; layer < 5; ++layer) x = net.add(op::kRelu, {net.linear(x, 64)});
  const Plan plan = plan_for_webgpu(net.output(x), small);
  std::vector<uint64_t> sizes;
  for (const gpu::StepKernel& step : gpu::make_program(plan, small).steps)
    sizes.push_back(step.stored_bytes());
  const std::vector<Allocation> places = gpu::allocate_weights(sizes, plan.target);
  EXPECT_EQ(places.back().buffer, 2);
  for (size_t i = 0; i < places.size(); ++i) {
    EXPECT_LE(places[i].offset + sizes[i], small.max_buffer_bytes);
    EXPECT_FALSE(i != 0 && places[i].overlaps(places[i - 1]));
  }
}

TEST(GpuProgram, AsksDriversToKeepNanAndInfinitiesInEveryStepOfAModel) {
  TensorCase net;
  const op::Conv padded{.pad = {1, 1, 1, 1}};
  const ValueId blocked = net.conv(net.conv(net.input({1, 16, 128, 128}), 16, 3, padded), 16, 3, padded);
  net.output(net.add(op::Normalize{op::Normalize::Kind::kSoftmax, 1}, {blocked}));
  const gpu::Program program = gpu::make_program(plan_for_webgpu(net, {}), {});
  ASSERT_GE(program.steps.size(), 4);
  for (const gpu::StepKernel& step : program.steps) EXPECT_TRUE(step.kernel.meets_non_finite) << step.label;

  // By SPIR-V's numbers: OpCapability SignedZeroInfNanPreserve, and the end of its OpExecutionMode for fp32.
  const std::vector<uint32_t> code =
      vulkan::with_float_controls(gpu::spirv_of("normalize"), {}, std::array{32U});
  EXPECT_FALSE(std::ranges::search(code, std::array{2U << 16 | 17, 4466U}).empty());
  EXPECT_FALSE(std::ranges::search(code, std::array{4461U, 32U}).empty());
}

class GpuTensors : public testing::TestWithParam<KernelSet> {
 protected:
  static void check(const TensorCase& net, const std::string& kernel) {
    const std::string names = kernel_names(GetParam(), expect_tensors_match(GetParam(), net));
    EXPECT_NE(names.find(kernel), std::string::npos) << names << "lacks: " << kernel;
  }

  static std::string matrix_kernel() {
    return GetParam().uses_grids() ? "grid_conv" : "standard_product_conv";
  }
  static std::string int8_kernel() {
    if (GetParam().uses_matrices) return matrix_kernel() + "_int8";
    return GetParam().uses_dot_products ? "_conv_dot" : "_conv_int8";
  }

  static ValueId feature_map(TensorCase& net, Shape shape, ElementType type) {
    const double reach = type == kInt8 ? 127 : 1;
    return net.add(op::Transpose{{0, 3, 1, 2}}, {net.input(std::move(shape), type, -reach, reach)});
  }
};

TEST_P(GpuTensors, GiveTheUpscalersVectorsOnEachIntegerPath) {
  REQUIRE_SHARED_DATA();
  const std::filesystem::path folder = shared_data() / "nss";
  const std::shared_ptr<Device> device(&device_for(GetParam()), [](Device*) {});
  for (const char* file : {"nss_v0_1_1_int8.vgf", "nss_v0_1_1_int8_format03.vgf"}) {
    const auto model = std::make_shared<const Model>(read_vgf(read_file(folder / file, 1 << 20)));
    for (const std::string name : {"min8x8", "noise", "scene"}) {
      Tensor input = read_npy(folder / "golden_v0_1_1" / ("net_" + name + "_input.npy"));
      const Tensor expected = read_npy(folder / "golden_v0_1_1" / ("net_" + name + "_outputs.npy"));
      input.shape.insert(input.shape.begin(), 1);
      NetworkJob job{.inputs = {{{model->inputs[0].name, kInt8, input.shape}, {.host = input.bytes.data()}}}};
      mf::Network network(device, model, {.examples = job.inputs});
      std::vector<std::byte> found(expected.bytes.size());
      for (const Port& port : network.outputs())
        job.outputs.push_back({port, {.host = &found.at(job.outputs.size() * port.bytes())}});
      network.run(job);
      EXPECT_TRUE(found == expected.bytes) << file << ", " << name;
      const auto is_on_path = [](const StepProfile& step) {
        return step.kernel.find(int8_kernel()) != std::string::npos;
      };
      EXPECT_TRUE(std::ranges::any_of(network.instance().steps(), is_on_path));
    }
  }
}

TEST_P(GpuTensors, ConvolveIntegersInSeveralSlabsAndBlocks) {
  TensorCase net;
  const op::Conv geometry{.stride = {1, 2}, .dilation = {2, 1}, .pad = {2, 0, 1, 1}, .groups = 2};
  check(net.output(net.quantized_conv(feature_map(net, {2, 9, 30, 200}, kInt8), 76, 2, geometry, true)),
        int8_kernel());
}

TEST_P(GpuTensors, ConvolveIntegersToColumnsThatLeaveASpareMatrix) {
  if (!GetParam().uses_grids()) GTEST_SKIP() << "only the register-fed kernel has one";
  TensorCase net;
  check(net.output(net.quantized_conv(feature_map(net, {1, 250, 300, 4}, kInt8), 22, 1, {}, true)),
        int8_kernel());
}

TEST_P(GpuTensors, UseLargeTilesWhereThereIsEnoughWork) {
  TensorCase product;
  check(product.output(product.linear(product.input({2100, 8}), 1016)),
        GetParam().uses_matrices ? matrix_kernel() : "tiled_conv 128x64");
  TensorCase depthwise;
  const op::Conv geometry{.pad = {1, 1, 1, 1}, .groups = 96};
  check(depthwise.output(depthwise.conv(feature_map(depthwise, {1, 75, 75, 96}, kFloat32), 96, 3, geometry)),
        "depthwise 4 pixels");
}

TEST_P(GpuTensors, ConvolveFromPatches) {
  if (GetParam().uses_matrices) GTEST_SKIP() << "matrices do these";
  for (const auto& [side, geometry] : {std::pair{5, op::Conv{.stride = {2, 2}}},
                                       {3, {.dilation = {2, 3}, .pad = {2, 0, 1, 3}, .groups = 2}}}) {
    TensorCase net;
    net.non_finite_rounds = 1;
    check(net.output(
              net.conv(feature_map(net, {2, 33, 65, 6 * geometry.groups}, kFloat32), 30, side, geometry)),
          "patch_conv");
  }
}

TEST_P(GpuTensors, ShareALongDepthAmongThreads) {
  TensorCase net;
  check(net.output(net.linear(net.input({21, 1096}), 40)),
        GetParam().uses_grids() ? "grid_conv" : "sliced_conv");
}

std::vector<KernelSet> gpu_kernel_sets() {
  std::vector<KernelSet> sets = all_kernel_sets();
  std::erase_if(sets, [](const KernelSet& set) { return !set.simd_target.empty(); });
  return sets;
}

INSTANTIATE_TEST_SUITE_P(All, GpuTensors, testing::ValuesIn(gpu_kernel_sets()),
                         [](const auto& set) { return set.param.name; });

}  // namespace
}  // namespace mf::test

#include "support/harness.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cpu/cpu_device.h"
#include "backends/gpu/vulkan/vulkan_device.h"
#include "backends/gpu/webgpu/webgpu_device.h"
#include "base/half.h"
#include "support/emulated/emulated_device.h"
#include "support/pictures.h"
#include "support/stored_image.h"

namespace mf::test {
namespace {

// A few layers of rounding, with room for Winograd's transforms in fp32.
double tolerance(ElementType precision) { return precision == ElementType::kFloat32 ? 5e-5 : 5e-3; }

double rounded(double value, ElementType type) {
  const auto single = static_cast<float>(value);
  return type == ElementType::kFloat32 ? single : half_to_float(float_to_half(single));
}

void expect_close(const std::vector<double>& actual, const reference::Array& expected, double limit,
                  double floor) {
  double largest = 0;
  for (const double value : expected.elements) largest = std::max(largest, std::abs(value));
  ASSERT_GT(largest, 0) << "the case proves nothing";
  size_t wrong = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected.elements[i];
    if (std::abs(actual[i] - wanted) <= limit * (std::abs(wanted) + floor * largest)) continue;
    if (wrong++ == 0)
      ADD_FAILURE() << "element " << i << " of " << to_string(expected.shape) << " is " << actual[i]
                    << ", not " << wanted;
  }
  EXPECT_EQ(wrong, 0) << "of " << actual.size();
}

}  // namespace

std::vector<KernelSet> all_kernel_sets() {
  std::vector<KernelSet> sets;
  for (const std::string& target : cpu::available_simd_targets()) sets.push_back({"cpu_" + target, target});
#ifdef MIDFRAME_TEST_WEBGPU
  sets.push_back({"webgpu_fp32", "", ElementType::kFloat32});
  // Its kernels are those of the Vulkan set, and its binder that of the set above.
  if (is_full_run()) sets.push_back({"webgpu_fp16", "", ElementType::kFloat16});
#endif
#ifdef MIDFRAME_TEST_VULKAN
  sets.push_back({"vulkan_fp32", "", ElementType::kFloat32, false, false});
  sets.push_back({"vulkan_fp16", "", ElementType::kFloat16});
#endif
  std::ranges::copy(matrix_kernel_sets(), std::back_inserter(sets));
  if (is_full_run()) std::ranges::copy(emulated_kernel_sets(), std::back_inserter(sets));
  return sets;
}

std::vector<KernelSet> matrix_kernel_sets() {
  std::vector<KernelSet> sets;
#ifdef MIDFRAME_TEST_VULKAN
  sets.push_back({"vulkan_matrices", "", ElementType::kFloat16, true});
  sets.push_back({"vulkan_standard", "", ElementType::kFloat16, true, true, false});
#endif
  return sets;
}

std::vector<KernelSet> emulated_kernel_sets() {
  struct Chip {
    std::string name;
    gpu::StandardShape halves;
    int byte_depth;
  };
  std::vector<KernelSet> sets;
  for (const auto& [name, halves, byte_depth] :
       {Chip{"arc", {8, 8, 16, 8}, 32}, Chip{"xe2", {8, 16, 16, 16}, 32}, Chip{"rdna", {16, 16, 16, 64}, 16},
        Chip{"apple", {8, 8, 8, 32}, 8}}) {
    gpu::StandardShape bytes = halves;
    bytes.depth = byte_depth;
    bytes.kind = gpu::StandardShape::Kind::kBytes;
    if (!matrix_kernel_sets().empty())
      sets.push_back(
          {"vulkan_emulated_" + name, "", ElementType::kFloat16, true, true, false, {halves, bytes}});
  }
  return sets;
}

Device& device_for(const KernelSet& kernels) {
  // Never destroyed: drivers do not survive being called from static destructors.
  static auto& devices = *new std::map<std::string, std::shared_ptr<Device>>();
  std::shared_ptr<Device>& device = devices[kernels.name];
  if (!device) {
    const DeviceOptions options{.use_matrices = kernels.uses_matrices,
                                .use_lane_layouts = kernels.uses_lane_layouts,
                                .forces_half_sums = kernels.uses_matrices && kernels.emulated_shapes.empty(),
                                .use_dot_products = kernels.uses_dot_products,
                                .warn = [](const std::string& message) { ADD_FAILURE() << message; }};
    const auto create_gpu =
        kernels.name.starts_with("webgpu") ? webgpu::create_device : vulkan::create_device;
#ifdef MIDFRAME_TEST_VULKAN
    if (!kernels.emulated_shapes.empty())
      return *(device = open_emulated_device(kernels.emulated_shapes, options));
#endif
    device = kernels.simd_target.empty() ? create_gpu(options, std::nullopt)
                                         : cpu::create_device(options, kernels.simd_target);
  }
  EXPECT_EQ(device->info().has_matrices, kernels.uses_matrices);
  return *device;
}

std::string kernel_names(const KernelSet& kernels, const Plan& plan) {
  const auto executor = device_for(kernels).create_executor(std::make_shared<Plan>(plan));
  std::string names;
  for (int step = 0; step < std::ssize(plan.steps); ++step) names += executor->kernel_name(step) + "\n";
  return names;
}

ValueId Case::add_parameter(double value) {
  bound.push_back({{}, {value}});
  formats.emplace_back();
  return graph.add_input("parameter", ValueKind::kParameter, {});
}

ValueId Case::add_image(Extent extent, const ImageFormat& format, double low, double high,
                        std::mt19937& random) {
  reference::Array image{{extent.height, extent.width, format.channels}};
  image.elements.resize(element_count(image.shape));
  for (double& value : image.elements)
    value = rounded(std::uniform_real_distribution(low, high)(random), format.type);
  bound.push_back(std::move(image));
  formats.push_back(format);
  return graph.add_input("image", ValueKind::kImage, {extent.height, extent.width});
}

void Case::add_output(ValueId id, const ImageFormat& format) {
  reference::Array output{graph.value(id).shape};
  if (graph.value(id).kind == ValueKind::kImage) output.shape.push_back(format.channels);
  output.elements.assign(element_count(output.shape), -0.25);  // An untouched alpha keeps this.
  bound.push_back(std::move(output));
  formats.push_back(format);
  graph.add_output(id);
}

Plan expect_matches_reference(const KernelSet& kernels, Case test_case) {
  Device& device = device_for(kernels);
  Target target = device.target(kernels.precision);
  target.subtile_bytes = test_case.subtile_bytes.value_or(target.subtile_bytes);
  if (!kernels.uses_dot_products) target.winograd_levels = 0;  // This set stands for the plainest GPUs.
  auto plan = std::make_shared<Plan>(plan_steps(
      test_case.graph, target, {.fuses = test_case.fuse, .allows_half_sums = test_case.allows_half_sums}));
  plan_tiles(*plan, test_case.limits);

  const size_t count = test_case.bound.size();
  const size_t inputs = test_case.graph.inputs().size();
  std::vector<Binding> bindings(count);
  std::vector<std::optional<StoredImage>> images(count);
  std::vector<std::vector<float>> dense(count);
  for (size_t i = 0; i < count; ++i) {
    const reference::Array& array = test_case.bound[i];
    if (array.shape.empty()) {
      bindings[i].parameter = static_cast<float>(array.elements[0]);
    } else if (i < inputs ||
               test_case.graph.value(test_case.graph.outputs()[i - inputs]).kind == ValueKind::kImage) {
      const std::byte guard = i < inputs ? kInputGuard : kOutputGuard;
      bindings[i].image = images[i].emplace(array, test_case.formats[i], guard, device).image();
    } else {
      dense[i].resize(array.elements.size() / array.shape[0]);
      bindings[i].dense = dense[i].data();
    }
  }
  const RunReport report = device.create_executor(plan)->run(bindings, {.poison_memory = true});
  EXPECT_EQ(report.repaired_pixels, reference::evaluate(test_case.graph, test_case.bound));

  for (size_t i = inputs; i < count; ++i) {
    if (!images[i]) {
      expect_close({dense[i].begin(), dense[i].end()}, test_case.bound[i], tolerance(ElementType::kFloat32),
                   0);
      continue;
    }
    double limit = tolerance(kernels.precision);
    if (test_case.formats[i].type == ElementType::kFloat16) {
      limit += 0x1p-10;
      for (double& value : test_case.bound[i].elements) value = std::min<double>(value, kHalfMax);
    }
    expect_close(images[i]->take_elements_and_check_guards(), test_case.bound[i], limit,
                 test_case.error_floor);
  }
  return *plan;
}

}  // namespace mf::test

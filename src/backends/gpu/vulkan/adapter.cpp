#include "backends/gpu/vulkan/adapter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/gpu/vulkan/quirks.h"
#include "base/error.h"

namespace mf::vulkan {
namespace {

DeviceKind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return DeviceKind::kDiscreteGpu;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceKind::kSoftwareGpu : DeviceKind::kIntegratedGpu;
}

std::optional<gpu::StandardShape::Kind> kind_of(const VkCooperativeMatrixPropertiesKHR& offered) {
  using Kind = gpu::StandardShape::Kind;
  if (offered.scope != VK_SCOPE_SUBGROUP_KHR || offered.saturatingAccumulation == VK_TRUE ||
      offered.AType != offered.BType || offered.CType != offered.ResultType)
    return std::nullopt;
  if (offered.AType == VK_COMPONENT_TYPE_SINT8_KHR && offered.CType == VK_COMPONENT_TYPE_SINT32_KHR)
    return Kind::kBytes;
  if (offered.AType != VK_COMPONENT_TYPE_FLOAT16_KHR) return std::nullopt;
  if (offered.CType == VK_COMPONENT_TYPE_FLOAT16_KHR) return Kind::kHalfSums;
  return offered.CType == VK_COMPONENT_TYPE_FLOAT32_KHR ? std::optional(Kind::kHalves) : std::nullopt;
}

class AdapterReader {
 public:
  AdapterReader(const InstanceFunctions& vk, VkPhysicalDevice handle, Features allowed)
      : vk_(vk), adapter_{.handle = handle, .allowed = allowed} {
    vk_.vkGetPhysicalDeviceProperties(handle, &adapter_.properties);
    extensions_ = list_of<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
      check(vk_.vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items),
            "list a device's extensions");
    });
  }

  std::optional<Adapter> read(std::optional<uint32_t> queue_family) && {
    if (adapter_.properties.apiVersion < VK_API_VERSION_1_2 || !find_queue(queue_family)) return std::nullopt;
    read_properties();
    read_identity();
    read_memory();
    read_features();
    return std::move(adapter_);
  }

 private:
  [[nodiscard]] bool has_extension(const char* name) const {
    return std::ranges::any_of(
        extensions_, [&](const auto& found) { return std::strcmp(found.extensionName, name) == 0; });
  }

  bool find_queue(std::optional<uint32_t> wanted) {
    const auto families =
        list_of<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
          vk_.vkGetPhysicalDeviceQueueFamilyProperties(adapter_.handle, count, items);
        });
    const auto serves = [&](const VkQueueFamilyProperties& family) {
      return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 &&
             (!wanted || std::cmp_equal(*wanted, &family - families.data()));
    };
    // Work on the graphics queue holds up the desktop, which shares it.
    auto found = std::ranges::find_if(families, [&](const auto& family) {
      return serves(family) && (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0 &&
             family.timestampValidBits != 0;
    });
    if (found == families.end()) found = std::ranges::find_if(families, serves);
    if (found == families.end()) return false;
    adapter_.queue_family = static_cast<uint32_t>(found - families.begin());
    draws_ = (found->queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0;
    adapter_.timestamp_bits = found->timestampValidBits;
    return true;
  }

  void read_properties() {
    VkPhysicalDeviceSubgroupSizeControlProperties sizes{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    if (has_extension(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) v12.pNext = &sizes;
    VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
    vk_.vkGetPhysicalDeviceProperties2(adapter_.handle, &all);

    adapter_.info = {.name = all.properties.deviceName,
                     .driver = text(v12.driverName, " ", v12.driverInfo),
                     .kind = kind_of(all.properties.deviceType)};
    // Devices that allow larger allocations do not all allow buffers of that size.
    constexpr uint64_t kSafeBufferBytes = (uint64_t{1} << 31) - 256;
    adapter_.caps = {.max_binding_bytes = all.properties.limits.maxStorageBufferRange,
                     .max_buffer_bytes = std::min(v11.maxMemoryAllocationSize, kSafeBufferBytes),
                     .may_read_and_write_one_buffer = true};
    adapter_.is_portability_subset = has_extension("VK_KHR_portability_subset");
    note_quirks(adapter_, v12.driverID, draws_);

    adapter_.can_require_subgroup_size =
        (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    adapter_.matrix_subgroup_size = static_cast<int>(
        adapter_.can_require_subgroup_size
            ? std::clamp(preferred_lanes(adapter_), sizes.minSubgroupSize, sizes.maxSubgroupSize)
            : v11.subgroupSize);
    can_shuffle_ = (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;

    if (v12.shaderSignedZeroInfNanPreserveFloat16 == VK_TRUE) adapter_.preserved_widths.push_back(16);
    if (v12.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE) adapter_.preserved_widths.push_back(32);
    if (v12.shaderRoundingModeRTEFloat16 == VK_FALSE) return;
    if (v12.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
      adapter_.rounded_widths = {16};
    } else if (v12.shaderRoundingModeRTEFloat32 == VK_TRUE && v12.shaderRoundingModeRTEFloat64 == VK_TRUE) {
      adapter_.rounded_widths = {16, 32, 64};
    }
  }

  void read_identity() {
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
    const bool has_address = has_extension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
    VkPhysicalDeviceIDProperties ids{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
                                     has_address ? &pci : nullptr};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids};
    vk_.vkGetPhysicalDeviceProperties2(adapter_.handle, &all);
    adapter_.info.vendor_id = all.properties.vendorID;
    std::ranges::copy(ids.deviceUUID, adapter_.info.uuid.begin());
    if (!has_address) return;
    adapter_.info.pci_address =
        formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
  }

  void read_memory() {
    VkPhysicalDeviceMemoryProperties memory{};
    vk_.vkGetPhysicalDeviceMemoryProperties(adapter_.handle, &memory);
    for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
      if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
        adapter_.info.memory_bytes = std::max(adapter_.info.memory_bytes, heap.size);
    }
  }

  void read_features() {
    adapter_.offered = offered_features(vk_, adapter_.handle, extensions_);
    const Features features = adapter_.offered & adapter_.allowed;
    adapter_.caps.has_dot_products = has_all(features, kDotProductFeature);
    adapter_.info.has_fp16 = has_all(features, kFp16Features);
    if (can_shuffle_ && has_all(features, kFp16Features | kMatrixFeatures))
      read_matrix_shapes(has_all(features, kInt8Feature));
  }

  void read_matrix_shapes(bool has_bytes) {
    using Kind = gpu::StandardShape::Kind;
    adapter_.emulates_matrices = !has_matrix_units(vk_, adapter_);
    if (adapter_.emulates_matrices) return;
    const auto offered = list_of<VkCooperativeMatrixPropertiesKHR>(
        [&](uint32_t* count, VkCooperativeMatrixPropertiesKHR* items) {
          check(vk_.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(adapter_.handle, count, items),
                "list matrix shapes");
        },
        {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    std::vector<gpu::StandardShape>& shapes = adapter_.standard_shapes;
    for (const VkCooperativeMatrixPropertiesKHR& found : offered) {
      const std::optional<Kind> kind = kind_of(found);
      const gpu::StandardShape shape{static_cast<int>(found.MSize), static_cast<int>(found.NSize),
                                     static_cast<int>(found.KSize), adapter_.matrix_subgroup_size,
                                     kind.value_or(Kind::kHalves)};
      if (kind && (has_bytes || kind != Kind::kBytes) && shape.fits_kernels()) shapes.push_back(shape);
    }
    std::ranges::stable_sort(shapes, std::greater(), [](const gpu::StandardShape& shape) {
      return shape.rows * shape.columns * shape.depth;
    });
    const auto is_offered = [&](int rows, int columns, int depth, bool of_bytes) {
      return std::ranges::count(shapes,
                                gpu::StandardShape{rows, columns, depth, adapter_.matrix_subgroup_size,
                                                   of_bytes ? Kind::kBytes : Kind::kHalves}) != 0;
    };
    for (const gpu::MatrixShape shape : gpu::kMatrixShapes) {
      if (is_offered(shape.block, shape.columns, shape.block, false)) adapter_.matrix_shapes.push_back(shape);
    }
    adapter_.info.has_matrices = std::ranges::count(shapes, Kind::kHalves, &gpu::StandardShape::kind) != 0;
    if (!adapter_.info.has_matrices) shapes.clear();
    for (const gpu::LaneGrid& grid : gpu::kLaneGrids) {
      if (grid.lanes == adapter_.matrix_subgroup_size &&
          std::cmp_less_equal(grid.shared_bytes, adapter_.properties.limits.maxComputeSharedMemorySize) &&
          is_offered(grid.rows, gpu::LaneGrid::kColumns, grid.depth, grid.has_bytes))
        adapter_.lane_grids.push_back(grid);
    }
  }

  const InstanceFunctions& vk_;
  Adapter adapter_;
  std::vector<VkExtensionProperties> extensions_;
  bool can_shuffle_ = false;
  bool draws_ = false;  // Of the queue.
};

}  // namespace

bool Adapter::has_byte_matrices() const {
  return std::ranges::count(standard_shapes, gpu::StandardShape::Kind::kBytes, &gpu::StandardShape::kind) !=
         0;
}

Features Adapter::features_in_use() const {
  return (info.has_fp16 ? kFp16Features : 0) | (standard_shapes.empty() ? 0 : kMatrixFeatures) |
         (has_byte_matrices() ? kInt8Feature : 0) | (caps.has_dot_products ? kDotProductFeature : 0);
}

std::optional<Adapter> read_adapter(const Instance& instance, VkPhysicalDevice handle, Features allowed,
                                    std::optional<uint32_t> queue_family) {
  return AdapterReader(instance.vk(), handle, allowed).read(queue_family);
}

std::vector<Adapter> find_adapters(const Instance& instance) {
  const auto handles = list_of<VkPhysicalDevice>([&](uint32_t* count, VkPhysicalDevice* items) {
    const VkResult result = instance.vk().vkEnumeratePhysicalDevices(instance.handle(), count, items);
    // The loader's answer when drivers are installed but none finds its hardware.
    if (result == VK_ERROR_INITIALIZATION_FAILED) {
      *count = 0;
    } else {
      check(result, "list Vulkan devices");
    }
  });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : handles) {
    std::optional<Adapter> adapter = read_adapter(instance, handle);
    if (!adapter) continue;
    adapter->info.id = text("vulkan:", adapters.size());
    adapters.push_back(std::move(*adapter));
  }
  return adapters;
}

}  // namespace mf::vulkan

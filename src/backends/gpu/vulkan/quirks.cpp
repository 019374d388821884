#include "backends/gpu/vulkan/quirks.h"

namespace mf::vulkan {
namespace {

bool accelerates_mixed_signs(const InstanceFunctions& vk, const Adapter& adapter) {
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &dots};
  if (has_all(adapter.offered, kDotProductFeature)) vk.vkGetPhysicalDeviceProperties2(adapter.handle, &all);
  return dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated == VK_TRUE;
}

}  // namespace

void note_quirks(Adapter& adapter, VkDriverId driver, bool is_on_graphics_queue) {
  const uint32_t vendor = adapter.properties.vendorID;
  adapter.crashes_unrolling = driver == VK_DRIVER_ID_GOOGLE_SWIFTSHADER;
  adapter.caps.has_few_registers =
      gpu::needs_lean_kernels(vendor, adapter.info.kind == DeviceKind::kSoftwareGpu);
  adapter.caps.is_short_of_shared_memory = is_on_graphics_queue && vendor == gpu::kNvidia;
  // GeForce cards sum in fp16 at twice the rate. An H100 does not, and still gains 7%.
  adapter.caps.prefers_half_sums = vendor == gpu::kNvidia;
}

// 32 lanes give each a share of a matrix that suits wide loads. On Intel's GPUs, each of so many lanes would
// have only a quarter of the registers.
uint32_t preferred_lanes(const Adapter& adapter) {
  return adapter.properties.vendorID == gpu::kIntel ? 8 : 32;
}

// Several drivers offer matrices on chips that have no units for them. Timing them would let a busy GPU
// change its arithmetic from one run to the next.
bool has_matrix_units(const InstanceFunctions& vk, const Adapter& adapter) {
  const uint32_t chip = adapter.properties.deviceID;
  switch (adapter.properties.vendorID) {
    case gpu::kNvidia:  // All but the GTX 16 series' TU116 and TU117.
      return chip >> 7 != 0x2180 >> 7 && chip >> 7 != 0x1F80 >> 7;
    case gpu::kAmd: return accelerates_mixed_signs(vk, adapter);  // Both came with RDNA 3.
    case gpu::kIntel:  // Xe2 and later, which have no subgroups of 8; Arc A; and Arrow Lake H.
      return adapter.matrix_subgroup_size > 8 || chip >> 8 == 0x56 || chip == 0x7D51 || chip == 0x7DD1;
    default: return adapter.info.kind == DeviceKind::kSoftwareGpu;  // For tests.
  }
}

// NVIDIA's driver fails once it has been loaded and unloaded a few dozen times.
bool must_stay_loaded(const Adapter& adapter) { return adapter.info.vendor_id == gpu::kNvidia; }

}  // namespace mf::vulkan

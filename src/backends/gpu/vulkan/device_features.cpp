#include "backends/gpu/vulkan/device_features.h"

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace mf::vulkan {
namespace {

struct Field {
  VkStructureType type;
  size_t offset;
};

// A feature is in a struct of its own, and once promoted also in that of a Vulkan version. A chain may hold
// only one of the two.
struct Row {
  const char* name;
  Field own;
  Field promoted;
  const char* extension = nullptr;  // What Vulkan 1.2 needs for it.
};

// clang-format off
#define MF_FIELD(Struct, TYPE, name) \
  Field{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, offsetof(VkPhysicalDevice##Struct, name)}
#define MF_PROMOTED(name, Struct, TYPE, minor) \
  #name, MF_FIELD(Struct##Features, TYPE##_FEATURES, name), MF_FIELD(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, name)
constexpr Field kMatrices = MF_FIELD(CooperativeMatrixFeaturesKHR, COOPERATIVE_MATRIX_FEATURES_KHR, cooperativeMatrix);
constexpr Field kImageWrites = MF_FIELD(Features2, FEATURES_2, features.shaderStorageImageWriteWithoutFormat);

constexpr Row kRows[] = {
    {MF_PROMOTED(shaderFloat16, ShaderFloat16Int8, SHADER_FLOAT16_INT8, 2)},
    {MF_PROMOTED(storageBuffer16BitAccess, 16BitStorage, 16BIT_STORAGE, 1)},
    {"cooperativeMatrix", kMatrices, kMatrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME},
    {MF_PROMOTED(subgroupSizeControl, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3), VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME},
    {MF_PROMOTED(computeFullSubgroups, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3), VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME},
    {MF_PROMOTED(bufferDeviceAddress, BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, 2)},
    {MF_PROMOTED(vulkanMemoryModel, VulkanMemoryModel, VULKAN_MEMORY_MODEL, 2)},
    {MF_PROMOTED(vulkanMemoryModelDeviceScope, VulkanMemoryModel, VULKAN_MEMORY_MODEL, 2)},
    {MF_PROMOTED(shaderInt8, ShaderFloat16Int8, SHADER_FLOAT16_INT8, 2)},
    {MF_PROMOTED(shaderIntegerDotProduct, ShaderIntegerDotProduct, SHADER_INTEGER_DOT_PRODUCT, 3), VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME},
    {"shaderStorageImageWriteWithoutFormat", kImageWrites, kImageWrites}};
#undef MF_PROMOTED
#undef MF_FIELD
// clang-format on
static_assert(kAllFeatures == (1 << std::size(kRows)) - 1);

Features bit_of(const Row& row) { return Features{1} << (&row - kRows); }

VkBaseOutStructure* find_link(const void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  while (link != nullptr && link->sType != type) link = link->pNext;
  return link;
}

VkBool32& flag_in(VkBaseOutStructure& link, const Field& field) {
  return *reinterpret_cast<VkBool32*>(reinterpret_cast<std::byte*>(&link) + field.offset);
}

// Null where the chain has neither struct.
VkBool32* find_flag(const void* chain, const Row& row) {
  for (const Field& field : {row.promoted, row.own}) {
    if (VkBaseOutStructure* link = find_link(chain, field.type)) return &flag_in(*link, field);
  }
  return nullptr;
}

Features features_in(const void* chain) {
  Features features = 0;
  for (const Row& row : kRows) {
    if (const VkBool32* flag = find_flag(chain, row); flag != nullptr && *flag != VK_FALSE)
      features |= bit_of(row);
  }
  return features;
}

bool lists(std::span<const char* const> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

std::vector<const char*> feature_names(Features features) {
  std::vector<const char*> names;
  for (const Row& row : kRows) {
    if (has_all(features, bit_of(row))) names.push_back(row.name);
  }
  return names;
}

std::vector<const char*> extension_names(Features features, bool is_portability_subset) {
  std::vector<const char*> names;
  for (const Row& row : kRows) {
    if (has_all(features, bit_of(row)) && row.extension != nullptr && !lists(names, row.extension))
      names.push_back(row.extension);
  }
  if (is_portability_subset) names.push_back("VK_KHR_portability_subset");
  return names;
}

Features offered_features(const InstanceFunctions& vk, VkPhysicalDevice device,
                          std::span<const VkExtensionProperties> extensions) {
  FeatureChain storage;
  const void* chain = nullptr;
  for (const Row& row : kRows) {
    const auto is_its = [&](const VkExtensionProperties& found) {
      return std::string_view(found.extensionName) == row.extension;
    };
    if (bit_of(row) != kImageWriteFeature &&
        (row.extension == nullptr || std::ranges::any_of(extensions, is_its)))
      storage.find_or_add(chain, row.own.type);
  }
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, const_cast<void*>(chain)};
  vk.vkGetPhysicalDeviceFeatures2(device, &all);
  return features_in(&all);
}

Features enabled_features(const VkDeviceCreateInfo& info, uint32_t version) {
  Features features = features_in(info.pNext);
  const bool has_1_3 = version >= VK_API_VERSION_1_3;
  for (const Row& row : kRows) {
    const bool is_core = has_1_3 && row.promoted.type != row.own.type;
    if (row.extension != nullptr && !is_core &&
        !lists({info.ppEnabledExtensionNames, info.enabledExtensionCount}, row.extension))
      features &= ~bit_of(row);
  }
  // Vulkan 1.3 allows such writes to every format that says it has them.
  if (has_1_3 || (info.pEnabledFeatures != nullptr &&
                  info.pEnabledFeatures->shaderStorageImageWriteWithoutFormat != VK_FALSE))
    features |= kImageWriteFeature;
  return features;
}

VkBaseOutStructure& FeatureChain::find_or_add(const void*& chain, VkStructureType type) {
  if (VkBaseOutStructure* link = find_link(chain, type)) return *link;
  Link& link = links_.emplace_back();
  link.head = {type, static_cast<VkBaseOutStructure*>(const_cast<void*>(chain))};
  chain = &link;
  return link.head;
}

void FeatureChain::add(VkDeviceCreateInfo& info, Features features, std::span<const char* const> extensions) {
  for (const Row& row : kRows) {
    if (!has_all(features, bit_of(row))) continue;
    if (VkBool32* flag = find_flag(info.pNext, row)) {
      *flag = VK_TRUE;
    } else if (bit_of(row) == kImageWriteFeature) {
      base_features_.push_back(info.pEnabledFeatures != nullptr ? *info.pEnabledFeatures
                                                                : VkPhysicalDeviceFeatures{});
      base_features_.back().shaderStorageImageWriteWithoutFormat = VK_TRUE;
      info.pEnabledFeatures = &base_features_.back();
    } else {
      flag_in(find_or_add(info.pNext, row.own.type), row.own) = VK_TRUE;
    }
  }
  std::vector<const char*>& names = extensions_.emplace_back(
      info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount);
  for (const char* name : extensions) {
    if (!lists(names, name)) names.push_back(name);
  }
  info.enabledExtensionCount = static_cast<uint32_t>(names.size());
  info.ppEnabledExtensionNames = names.data();
}

}  // namespace mf::vulkan

// The optional features that kernels use, in one table: for asking a physical device, for creating a device,
// and for reading what a host enabled on its own.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/vulkan/functions.h"

namespace mf::vulkan {

// One bit for each row of the table in device_features.cpp.
using Features = uint32_t;
constexpr Features kFp16Features = 0b11;
constexpr Features kMatrixFeatures = 0b111111 << 2;
constexpr Features kInt8Feature = 1 << 8;
constexpr Features kDotProductFeature = 1 << 9;
constexpr Features kImageWriteFeature = 1 << 10;
constexpr Features kAllFeatures = (1 << 11) - 1;

constexpr bool has_all(Features features, Features wanted) { return (features & wanted) == wanted; }

std::vector<const char*> feature_names(Features features);
std::vector<const char*> extension_names(Features features, bool is_portability_subset);

Features offered_features(const InstanceFunctions& vk, VkPhysicalDevice device,
                          std::span<const VkExtensionProperties> extensions);
// `version` is the lower of the instance's and the device's.
Features enabled_features(const VkDeviceCreateInfo& info, uint32_t version);

// Holds whatever it adds to a VkDeviceCreateInfo.
class FeatureChain {
 public:
  void add(VkDeviceCreateInfo& info, Features features, std::span<const char* const> extensions);
  // The chain's struct of this type, which is put in front if there is none.
  VkBaseOutStructure& find_or_add(const void*& chain, VkStructureType type);

 private:
  // Stands for any of the small feature structs.
  struct Link {
    VkBaseOutStructure head;
    VkBool32 flags[4];
  };

  std::deque<Link> links_;
  std::deque<VkPhysicalDeviceFeatures> base_features_;
  std::deque<std::vector<const char*>> extensions_;
};

}  // namespace mf::vulkan

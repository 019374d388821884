// The pipeline cache on disk. Some drivers crash on a damaged one, so it carries a checksum.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "backends/gpu/vulkan/adapter.h"

namespace mf::vulkan {

// One file for each device and driver. Empty where the cache is off or has no place.
std::filesystem::path cache_path(const DeviceOptions& options, const Adapter& adapter);

// Empty if the file is missing or damaged.
std::vector<std::byte> read_cache(const std::filesystem::path& path);
void write_cache(const std::filesystem::path& path, std::vector<std::byte> content);

}  // namespace mf::vulkan

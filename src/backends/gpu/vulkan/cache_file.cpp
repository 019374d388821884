#include "backends/gpu/vulkan/cache_file.h"

#include <bit>
#include <cstring>
#include <ios>

#include "base/error.h"
#include "base/files.h"

namespace mf::vulkan {
namespace {

// Every kernel for every standard network takes a few megabytes. A cache past this has gathered the
// kernels of many releases, and starts afresh.
constexpr size_t kMaxCacheBytes = 64 << 20;

// FNV-1a, a word at a time. It guards against accidents, not against whoever can write to the folder.
uint64_t checksum(std::span<const std::byte> bytes) {
  uint64_t hash = 0xCBF29CE484222325 ^ bytes.size();
  for (size_t start = 0; start < bytes.size(); start += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[start], std::min(sizeof(word), bytes.size() - start));
    hash = std::rotl((hash ^ word) * 0x100000001B3, 29);
  }
  return hash;
}

std::filesystem::path default_directory() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {{"MIDFRAME_CACHE_DIR", ""},
                                                             {"XDG_CACHE_HOME", "midframe"},
                                                             {"LOCALAPPDATA", "midframe"},
                                                             {"HOME", ".cache/midframe"}};
  for (const auto& [variable, below] : kPlaces) {
    if (const std::string root = environment_variable(variable); !root.empty())
      return path_from_utf8(root) / below;
  }
  return {};
}

}  // namespace

std::filesystem::path cache_path(const DeviceOptions& options, const Adapter& adapter) {
  const std::filesystem::path directory =
      options.cache_directory.empty() ? default_directory() : path_from_utf8(options.cache_directory);
  if (!options.use_cache || directory.empty()) return {};
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  return directory / formatted("vulkan-{:x}-{:x}-{:x}.cache", properties.vendorID, properties.deviceID,
                               checksum(std::as_bytes(std::span(properties.pipelineCacheUUID))));
}

std::vector<std::byte> read_cache(const std::filesystem::path& path) {
  std::vector<std::byte> content;
  try {
    content = read_file(path, kMaxCacheBytes);
  } catch (const Error&) {
    return {};
  }
  uint64_t stored = 0;
  if (content.size() < sizeof(stored)) return {};
  std::memcpy(&stored, &content[content.size() - sizeof(stored)], sizeof(stored));
  content.resize(content.size() - sizeof(stored));
  if (checksum(content) != stored) content.clear();
  return content;
}

void write_cache(const std::filesystem::path& path, std::vector<std::byte> content) {
  const uint64_t sum = checksum(content);
  content.resize(content.size() + sizeof(sum));
  std::memcpy(&content[content.size() - sizeof(sum)], &sum, sizeof(sum));
  replace_file(path, content);
}

}  // namespace mf::vulkan

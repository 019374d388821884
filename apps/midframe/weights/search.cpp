#include "weights/search.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <system_error>

#include "support/text.h"

namespace midframe::tool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSignature{"\xD7\x41\x02\x00", 4};
constexpr size_t kHeaderBytes = 12;
// A standard file ends with its directory, which is under 2 KB. That spares hashing every size at every
// match.
constexpr uint64_t kMaxDirectoryBytes = 4096;

FoundWeights identify(ByteView rest) {
  uint64_t directory_offset = 0;
  for (size_t i = kHeaderBytes; i-- > kSignature.size();) {
    directory_offset = directory_offset << 8 | std::to_integer<uint64_t>(rest[i]);
  }
  std::set<size_t> sizes;
  for (const StandardWeights& weights : standard_weights()) {
    const bool fits = weights.size <= rest.size() && directory_offset < weights.size;
    if (fits && weights.size - directory_offset <= kMaxDirectoryBytes) sizes.insert(weights.size);
  }
  for (const size_t size : sizes) {
    const ByteView content = rest.first(size);
    if (const StandardWeights* weights = find_weights_by_hash(sha256_of(content))) return {weights, content};
  }
  return {};
}

bool name_contains(const fs::path& path, std::string_view part) {
  return lower_case(path.filename().string()).find(part) != std::string::npos;
}

bool is_oidn_library(const fs::path& path) {
  return name_contains(path, "openimagedenoise") &&
         (name_contains(path, ".so") || name_contains(path, ".dll") || name_contains(path, ".dylib") ||
          path.extension() == ".a");
}

}  // namespace

std::vector<FoundWeights> find_standard_weights(ByteView bytes) {
  const StandardWeights& upscaler = upscaler_model();
  if (bytes.size() == upscaler.size && sha256_of(bytes) == upscaler.sha256) return {{&upscaler, bytes}};
  std::vector<FoundWeights> found;
  size_t position = 0;
  while ((position = as_text(bytes).find(kSignature, position)) != std::string_view::npos &&
         bytes.size() - position >= kHeaderBytes) {
    const FoundWeights candidate = identify(bytes.subspan(position));
    if (candidate.weights != nullptr) found.push_back(candidate);
    position += std::max(candidate.content.size(), kSignature.size());
  }
  return found;
}

std::vector<fs::path> files_to_search(const fs::path& source) {
  std::error_code error;
  std::set<fs::path> files;
  if (fs::is_directory(source, error)) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(source, fs::directory_options::skip_permission_denied)) {
      const bool wanted = lower_case(entry.path().extension().string()) == ".tza" ||
                          entry.path().filename() == upscaler_model().file_name || is_oidn_library(entry);
      if (wanted && entry.is_regular_file(error)) files.insert(entry);
    }
  } else {
    files.insert(source);
    // Since version 2 the weights are not in the library that programs link, but in a "core" one beside it.
    if (is_oidn_library(source) && !name_contains(source, "_core") && fs::exists(source, error)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(fs::canonical(source).parent_path())) {
        if (is_oidn_library(entry) && name_contains(entry, "_core")) files.insert(entry);
      }
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace midframe::tool

#include "weights/search.h"

#include <set>
#include <string_view>
#include <system_error>

#include "support/system.h"
#include "support/text.h"
#include "weights/embedded_tza.h"

namespace midframe::tool {
namespace {

namespace fs = std::filesystem;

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
  std::set<size_t> sizes;
  for (const StandardWeights& weights : standard_weights()) sizes.insert(weights.size);
  for (const std::string_view candidate : find_tza_candidates(as_text(bytes), sizes)) {
    const ByteView content = as_bytes(candidate);
    if (const StandardWeights* weights = find_weights_by_hash(sha256_of(content)))
      found.push_back({weights, content});
  }
  return found;
}

std::vector<fs::path> files_to_search(const fs::path& source) {
  std::error_code error;
  std::set<fs::path> files;
  if (fs::is_directory(system_path(source), error)) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(source, fs::directory_options::skip_permission_denied)) {
      const bool wanted = lower_case(entry.path().extension().string()) == ".tza" ||
                          entry.path().filename() == upscaler_model().file_name || is_oidn_library(entry);
      if (wanted && entry.is_regular_file(error)) files.insert(entry);
    }
  } else {
    files.insert(source);
    // Since version 2 the weights are not in the library that programs link, but in a "core" one beside it.
    if (is_oidn_library(source) && !name_contains(source, "_core") && path_exists(source)) {
      for (const fs::directory_entry& entry :
           fs::directory_iterator(real_path(source, error).parent_path())) {
        if (is_oidn_library(entry) && name_contains(entry, "_core")) files.insert(entry);
      }
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace midframe::tool

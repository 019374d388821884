#include "weights/store.h"

#include <system_error>

#include "support/failure.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace midframe::tool {

WeightsState WeightsStore::state_of(const StandardWeights& weights) const {
  if (!path_exists(path_of(weights))) return WeightsState::kMissing;
  try {
    const bool intact = sha256_of(read_file(path_of(weights), weights.size)) == weights.sha256;
    return intact ? WeightsState::kPresent : WeightsState::kDamaged;
  } catch (const Failure&) {
    return WeightsState::kDamaged;
  }
}

void WeightsStore::add(const StandardWeights& weights, ByteView content) const {
  if (content.size() != weights.size) {
    fail("has ", content.size(), " bytes, but ", weights.file_name, " has ", weights.size);
  }
  if (sha256_of(content) != weights.sha256) fail("does not have the SHA-256 of ", weights.file_name);
  OutputFile(path_of(weights)).commit(content);
}

std::filesystem::path locate_model(const std::string& name, const WeightsStore& store) {
  std::error_code error;
  const StandardWeights* standard = find_weights_by_name(name);
  if (standard == nullptr || std::filesystem::is_regular_file(system_path(name), error)) return name;
  return store.path_of(*standard);
}

}  // namespace midframe::tool

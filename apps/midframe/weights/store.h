#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

#include "support/bytes.h"
#include "weights/catalogue.h"

namespace midframe::tool {

// Far above any network that runs inside a frame; the largest standard one has 7.7 MB.
constexpr uint64_t kMaxModelFileBytes = uint64_t{2} << 30;

enum class WeightsState { kPresent, kMissing, kDamaged };

// A folder of standard weights. Nothing enters it without the right hash.
class WeightsStore {
 public:
  explicit WeightsStore(std::filesystem::path directory) : directory_(std::move(directory)) {}

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  [[nodiscard]] std::filesystem::path path_of(const StandardWeights& weights) const {
    return directory_ / weights.file_name;
  }
  [[nodiscard]] WeightsState state_of(const StandardWeights& weights) const;
  void add(const StandardWeights& weights, ByteView content) const;

 private:
  std::filesystem::path directory_;
};

// The file `name` where there is one, else the standard weights of that name in `store`.
std::filesystem::path locate_model(const std::string& name, const WeightsStore& store);

}  // namespace midframe::tool

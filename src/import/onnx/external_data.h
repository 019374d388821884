// The files beside an ONNX model that hold its weights.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace mf::onnx {

class ExternalData {
 public:
  // An empty path stands for a model from memory, which can have no external data.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // Refuses whatever is not a plain file in or below the model's folder, once links are followed.
  std::vector<std::byte> read(const std::string& location, uint64_t offset, uint64_t length);

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::set<std::filesystem::path> opened_;
  uint64_t opened_bytes_ = 0;
  uint64_t read_bytes_ = 0;
};

}  // namespace mf::onnx

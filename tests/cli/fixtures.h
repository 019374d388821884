#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "image/image.h"
#include "support/failure.h"

namespace midframe::tool {

inline auto fails_with(const std::string& cause) {
  return testing::ThrowsMessage<Failure>(testing::HasSubstr(cause));
}

template <class Sample>
Bytes bytes_of(const std::vector<Sample>& samples) {
  const ByteView view = std::as_bytes(std::span(samples));
  return {view.begin(), view.end()};
}

template <class Sample>
std::vector<Sample> samples_of(const Channel& channel) {
  std::vector<Sample> samples(channel.samples.size() / sizeof(Sample));
  std::memcpy(samples.data(), channel.samples.data(), channel.samples.size());
  return samples;
}

class TemporaryFolder {
 public:
  TemporaryFolder() { std::filesystem::create_directory(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> result;
    for (const auto& entry : std::filesystem::directory_iterator(path_))
      result.push_back(entry.path().filename());
    return result;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / text("midframe-test-", std::random_device()());
};

}  // namespace midframe::tool

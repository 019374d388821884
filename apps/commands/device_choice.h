#pragma once

#include <midframe/midframe.hpp>
#include <string>

namespace midframe::tool {

// The flags of every command that computes.
struct DeviceChoice {
  std::string id = "auto";
  int threads = 0;
  bool no_matrices = false;
  bool no_cache = false;
  mf_precision precision = MF_PRECISION_AUTO;
  uint64_t max_memory_bytes = 0;
};

struct Size {
  int width = 1920;
  int height = 1080;
};

// The library's warnings go to standard error, after the name that a WarningSubject has set.
Device open_device(const DeviceChoice& choice);

// While one exists, the library's warnings are about this file.
class WarningSubject {
 public:
  explicit WarningSubject(const std::string& file);
  WarningSubject(const WarningSubject&) = delete;
  WarningSubject& operator=(const WarningSubject&) = delete;
  ~WarningSubject();
};

}  // namespace midframe::tool

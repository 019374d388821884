#pragma once

#include <midframe/midframe.hpp>
#include <string>

#include "image/image.h"

namespace midframe::tool {

// What bench and inspect give an effect where there is no --size.
constexpr Size kDefaultSize{1920, 1080};

// The flags of every command that computes.
struct DeviceChoice {
  std::string id = "auto";
  int threads = 0;
  bool no_matrices = false;
  bool standard_matrices = false;
  bool no_cache = false;
  bool shares_memory = false;
  mf_precision precision = MF_PRECISION_AUTO;
  uint64_t max_memory_bytes = 0;
};

// Throws WrongCall for a flag that is only for the other kind of job.
void check_for_denoiser(const DeviceChoice& choice);
void check_for_graph(const DeviceChoice& choice);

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

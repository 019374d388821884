// The flags of Open Image Denoise's oidnDenoise program, which follow rules of their own.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "oidn/filter.h"
#include "oidn/physical_devices.h"

namespace midframe::tool {

struct OidnOptions {
  enum class Action { kDenoise, kListDevices, kHelp };

  Action action = Action::kDenoise;
  std::optional<int> device_number = {};
  oidn::DeviceType device_type = oidn::DeviceType::kDefault;
  std::string filter = "RT";
  std::string color = {};
  std::string albedo = {};
  std::string normal = {};
  std::string output = {};
  std::string reference = {};
  std::string weights = {};
  bool is_hdr = false;
  bool is_srgb = false;
  bool is_directional = false;
  bool guides_are_clean = false;
  bool in_place = false;
  std::optional<float> input_scale = {};
  std::optional<float> max_error = {};
  std::optional<bool> uses_halves = {};  // by default as each file
  oidn::Quality quality = oidn::Quality::kDefault;
  oidn::Storage storage = oidn::Storage::kUndefined;
  int threads = 0;
  int max_megabytes = -1;
  int runs = 1;
  int verbosity = 0;
};

OidnOptions parse_oidn_options(std::span<const char* const> words);

extern const char* const kOidnUsage;

}  // namespace midframe::tool

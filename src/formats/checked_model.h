// A model that is known to lower, with the figures that lowering it revealed.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "formats/model.h"

namespace mf {

struct LayerSummary {
  std::string name;
  ElementType weight_type = ElementType::kFloat32;
  int input_channels = 0;
  int output_channels = 0;
  int downscale = 1;
  uint64_t parameters = 0;
  double multiply_adds_per_pixel = 0;
};

struct CheckedModel {
  Model model;
  std::string origin;  // Its file, for messages; empty if it came from memory.
  std::vector<LayerSummary> layers;
  int input_channels = 0;
  int output_channels = 0;
  // The coarsest value's downscale: sizes that are multiples of it pool without remainder.
  int size_multiple = 1;
};

CheckedModel check_model(Model model);
CheckedModel load_model(std::span<const std::byte> file);
CheckedModel load_model(const std::filesystem::path& path);

}  // namespace mf

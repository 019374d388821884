// A model whose nodes hang together, with what can be said of it before a runner is made.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "import/lowering.h"
#include "import/model.h"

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

// Describes a network from one batch of feature maps to another.
struct BlockedSummary {
  std::vector<LayerSummary> layers;
  int input_channels = 0;
  int output_channels = 0;
  // The coarsest value's downscale: sizes that are multiples of it pool without remainder.
  int size_multiple = 1;
};

// The summary is empty unless the model is such a network, and came from TZA weights or a builder.
struct CheckedModel : BlockedSummary {
  Model model;
  std::string origin;  // Its file, for messages; empty if it came from memory.
  std::vector<OperatorUse> operators;
};

// For a model made in code. It must be wholly supported, and is lowered on trial where its shapes allow.
CheckedModel check_model(Model model);
// A file with operators that Midframe lacks still loads.
CheckedModel load_model(std::span<const std::byte> file);
CheckedModel load_model(const std::filesystem::path& path);

// For a model of any format, by lowering it on trial if need be. Fails unless it is such a network.
BlockedSummary summarise_blocked(const CheckedModel& checked);

// Of a safetensors or a TZA file.
Weights load_weights(std::span<const std::byte> file);
Weights load_weights(const std::filesystem::path& path);

}  // namespace mf

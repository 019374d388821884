// Arm's VGF container, formats 0.3 and 0.4: SPIR-V modules, the segments that run them, and their tensors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace mf::vgf {

struct Slot {
  uint32_t binding = 0;
  uint32_t resource = 0;
};

struct Module {
  bool is_graph = false;  // Otherwise it is a compute shader.
  std::vector<uint32_t> words;
};

struct Segment {
  uint32_t module = 0;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

struct Resource {
  uint32_t format = 0;  // A VkFormat.
  Shape shape;          // Negative where it is not known.
  bool is_dense = true;
};

// Every index of a module or a resource is within range.
struct Container {
  std::vector<Module> modules;
  std::vector<Segment> segments;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<std::string> input_names;  // There may be none.
  std::vector<std::string> output_names;
  std::vector<Resource> resources;
  std::vector<std::span<const std::byte>> constants;  // Within the file.
};

// Accepts untrusted bytes.
Container read_container(std::span<const std::byte> file);

}  // namespace mf::vgf

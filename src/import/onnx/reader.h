#pragma once

#include <filesystem>
#include <iosfwd>
#include <span>

#include "import/model.h"

namespace mf {

// Accepts untrusted bytes. `path` is where they came from, for external data, or empty.
// Functions and the branches of If are written out, so the model is one flat list of nodes.
Model read_onnx(std::span<const std::byte> file, const std::filesystem::path& path);

// Fails on too many nodes or weights, without reading them. Any other fault is left to read_onnx.
void survey_onnx(std::istream& file);

}  // namespace mf

// The files that hold a model or its weights. Every reader accepts untrusted bytes.
#pragma once

#include <filesystem>
#include <istream>
#include <span>
#include <vector>

#include "import/model.h"

namespace mf {

enum class FileKind { kTza, kOnnx, kVgf, kSafetensors };

// Tells files apart by how they begin. Fails on any other file, saying what it is where that shows.
FileKind recognise_file(std::span<const std::byte> file);
void refuse_lfs_pointer(std::span<const std::byte> file);
// Enough of a file's start for those two, so that a large file of another kind is not read whole.
std::vector<std::byte> read_signature(const std::filesystem::path& path);

// Open Image Denoise's weights container.
Weights read_tza(std::span<const std::byte> file);
// A TZA file holds no graph; its tensors' names say which of Open Image Denoise's U-Nets it is for.
Model unet_from_weights(Weights weights);

// `path` is where the bytes came from, for external data, or empty. Functions and the branches of If are
// written out, so the model is one flat list of nodes.
Model read_onnx(std::span<const std::byte> file, const std::filesystem::path& path);
// Fails on too many nodes or weights, without reading them. Any other fault is left to read_onnx.
void survey_onnx(std::istream& file);

// Inputs and outputs that the file does not name are input_0, output_0 and so on.
Model read_vgf(std::span<const std::byte> file);

// F64 and BF16 become fp32.
Weights read_safetensors(std::span<const std::byte> file);
// Reads only the header, and fails where that is reason enough.
void survey_safetensors(std::istream& file);

}  // namespace mf

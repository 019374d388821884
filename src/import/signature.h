// Telling files apart by how they begin.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace mf {

enum class FileKind { kTza, kOnnx, kVgf, kSafetensors };

// Fails on any other file, saying what it is where that shows.
FileKind recognise_file(std::span<const std::byte> file);
void refuse_lfs_pointer(std::span<const std::byte> file);

// Enough of a file's start for those two, so that a large file of another kind is not read whole.
std::vector<std::byte> read_signature(const std::filesystem::path& path);

}  // namespace mf

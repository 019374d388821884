// Telling files apart by how they begin.
#pragma once

#include <cstddef>
#include <span>

namespace mf {

enum class FileKind { kTza, kOnnx, kVgf, kSafetensors };

// Enough to recognise any of them.
constexpr size_t kSignatureBytes = 32;

// Fails on any other file, saying what it is where that shows.
FileKind recognise_file(std::span<const std::byte> file);
void refuse_lfs_pointer(std::span<const std::byte> file);

}  // namespace mf

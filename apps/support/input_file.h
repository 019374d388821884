#pragma once

#include <cstdint>
#include <filesystem>

#include "support/bytes.h"

namespace midframe::tool {

// Refuses an empty file, a Git LFS pointer and anything longer than `max_bytes`. Failures name the file.
Bytes read_file(const std::filesystem::path& path, uint64_t max_bytes);

}  // namespace midframe::tool

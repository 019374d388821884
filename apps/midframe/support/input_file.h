#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "support/bytes.h"

namespace midframe::tool {

// Refuses an empty file, a Git LFS pointer and anything longer than `max_bytes`. Failures name the file.
// Of a long file, `check_header` sees the start before the rest is read.
Bytes read_file(const std::filesystem::path& path, uint64_t max_bytes,
                const std::function<void(ByteView start)>& check_header = {});

}  // namespace midframe::tool

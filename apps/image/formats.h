#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "image/image.h"

namespace midframe::tool {

// The format is told from the content, whatever the file is called.
Image decode_image(ByteView file);
// Failures name the file.
Image read_image(const std::filesystem::path& path);

// From the extension, in any letter case. Empty for a format that cannot be written.
std::optional<FileFormat> writable_format_of(const std::filesystem::path& path);
Bytes encode_image(const Image& image, const std::string& exr_compression = {});

}  // namespace midframe::tool

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "image/image.h"

namespace midframe::tool {

// The format is told from the content, whatever the file is called.
bool is_image(ByteView file);
void check_image_header(ByteView start);
// The pixels are turned upright, and encode_image turns them back.
Image decode_image(ByteView file);
// Failures name the file.
Image read_image(const std::filesystem::path& path);

// From the extension, in any letter case. Empty for a format that cannot be written.
std::optional<FileFormat> writable_format_of(const std::filesystem::path& path);
// Throws WrongCall instead.
FileFormat require_writable_format(const std::string& path);
// The smallest type of the format that loses nothing of the input's; 8 bits for floats on their way to a
// format that has none. A `bit_depth` other than 0 decides instead.
SampleType output_type(FileFormat format, SampleType input, int bit_depth);
// Throws WrongCall for a file, depth or compression that do not go together.
void check_output_flags(const std::string& path, int bit_depth, const std::string& compression);
Bytes encode_image(const Image& image, const std::string& exr_compression = {});

}  // namespace midframe::tool

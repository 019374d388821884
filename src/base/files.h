#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace mf {

std::filesystem::path path_from_utf8(const std::string& text);
std::string to_utf8(const std::filesystem::path& path);

// Fails, naming the file, when it cannot be read or is longer than `max_bytes`.
std::vector<std::byte> read_file(const std::filesystem::path& path, size_t max_bytes);

// Writes under a temporary name and renames, so that no reader ever sees part of it.
void replace_file(const std::filesystem::path& path, std::span<const std::byte> content);

// Empty when the variable is not set.
std::string environment_variable(const char* name);

// The folder of the binary that holds this code.
std::filesystem::path library_directory();

}  // namespace mf

// The command's calls that differ between operating systems. Each system has one file under system/, which
// also defines bench/resident_memory.h.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "base/system.h"

namespace midframe::tool {

using mf::for_each_name_in;
using mf::kPathSeparators;
using mf::real_path;
using mf::system_path;

// Both are false where the system cannot tell. The first follows symbolic links; the second counts a dangling
// one.
inline bool path_exists(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(system_path(path), error);
}
inline bool name_exists(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(system_path(path), error));
}

// The program's name and arguments in UTF-8, which the console is set to show.
std::vector<std::string> start_in_utf8(std::span<const char* const> arguments);

bool is_standard_error_a_terminal();

// The first interrupt sets `flag`, and the second ends the process.
void catch_interrupts(std::atomic<bool>& flag);

// Null after a failure, whose cause is in errno.
std::FILE* open_for_reading(const std::filesystem::path& path);

// The absolute path at which an output lands. Symbolic links are followed; except on Windows, even to what
// does not exist yet.
std::filesystem::path output_target(const std::filesystem::path& path);

// A new file. After a call below has failed, last_file_error() says why.
struct NewFile {
  [[nodiscard]] bool is_open() const { return handle != -1; }

  intptr_t handle = -1;
};

std::error_condition last_file_error();
bool may_write(const std::filesystem::path& existing);
NewFile create_file(const std::filesystem::path& path);
// It leaves nothing behind even when the process is killed. Only Linux's local file systems have such files.
NewFile create_nameless_file(const std::filesystem::path& folder);
bool give_name(NewFile nameless, const std::filesystem::path& path);
// Gives `file`, which is or will be at `path`, the owner and permissions of `model` as far as it can.
void copy_access(const std::filesystem::path& model, NewFile file, const std::filesystem::path& path);
bool write_and_flush(NewFile file, std::span<const std::byte> content);
bool close_file(NewFile file);
bool rename_file(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace midframe::tool

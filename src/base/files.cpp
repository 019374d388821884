#include "base/files.h"

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <random>
#include <system_error>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "base/error.h"

namespace mf {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kPartSuffix = ".part";
// No living writer takes this long.
constexpr std::chrono::minutes kAbandonedAfter{10};

// What writers of `path` left when they were killed.
void remove_abandoned_parts(const fs::path& path) {
  const std::string prefix = to_utf8(path.filename()) + '.';
  std::error_code error;
  for (fs::directory_iterator entry(path.parent_path(), error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = to_utf8(entry->path().filename());
    if (!name.starts_with(prefix) || !name.ends_with(kPartSuffix)) continue;
    const fs::file_time_type written = entry->last_write_time(error);
    if (!error && written < fs::file_time_type::clock::now() - kAbandonedAfter) fs::remove(*entry, error);
  }
}

}  // namespace

fs::path path_from_utf8(const std::string& text) { return {std::u8string(text.begin(), text.end())}; }

std::string to_utf8(const fs::path& path) {
  const std::u8string name = path.u8string();
  return {name.begin(), name.end()};
}

std::vector<std::byte> read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) fail(Fault::kIo, to_utf8(path), ": ", error.message());
  if (size > max_bytes) {
    fail(Fault::kUnsupported, to_utf8(path), ": the file has ", size, " bytes; the limit is ", max_bytes);
  }
  std::vector<std::byte> content(size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail(Fault::kIo, to_utf8(path), ": ", std::generic_category().message(errno));
  if (!stream.read(reinterpret_cast<char*>(content.data()), static_cast<std::streamsize>(size))) {
    fail(Fault::kIo, to_utf8(path), ": reading stopped early");
  }
  return content;
}

void replace_file(const fs::path& path, std::span<const std::byte> content) {
  remove_abandoned_parts(path);
  fs::path temporary = path;
  temporary += text(".", std::random_device()(), kPartSuffix);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::ofstream stream(temporary, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(content.data()), static_cast<std::streamsize>(content.size()));
  stream.close();
  if (stream) {
    fs::rename(temporary, path, error);
  } else if (!error) {
    error = {errno != 0 ? errno : EIO, std::generic_category()};
  }
  if (!error) return;
  std::error_code ignored;
  fs::remove(temporary, ignored);
  fail(Fault::kIo, to_utf8(path), ": ", error.message());
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path library_directory() {
  static const char anchor = 0;
#ifdef _WIN32
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<LPCWSTR>(&anchor), &module);
  std::wstring name(32768, L'\0');  // The longest path that Windows has.
  name.resize(GetModuleFileNameW(module, name.data(), static_cast<DWORD>(name.size())));
#else
  Dl_info info{};
  const std::string name = dladdr(&anchor, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
#endif
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(name, ignored), ignored).parent_path();
}

}  // namespace mf

// The library's calls to Windows.
#include <windows.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <memory>

#include "base/files.h"
#include "base/machine.h"
#include "base/shared_library.h"
#include "base/steady_clock.h"
#include "base/system.h"

namespace mf {

namespace fs = std::filesystem;

namespace {

constexpr std::wstring_view kLongPrefix = LR"(\\?\)";
constexpr std::wstring_view kLongNetworkPrefix = LR"(\\?\UNC)";
constexpr std::wstring_view kDevicePrefix = LR"(\\.\)";
// A folder's path must leave room for a name of eight and three letters.
constexpr size_t kShortPathLimit = MAX_PATH - 12;

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

// For a call that fills a buffer and returns the text's length, or at least the buffer's if that is too
// small.
template <class Fill>
std::wstring filled_by(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

// Unlike std::filesystem, it does not throw at half a surrogate pair, which a name may hold.
std::string narrowed(std::wstring_view wide) {
  std::string text(3 * wide.size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()), text.data(),
                                  static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

std::wstring without_prefix(const std::wstring& path) {
  if (path.starts_with(kLongNetworkPrefix)) return L'\\' + path.substr(kLongNetworkPrefix.size());
  const bool has_drive = path.starts_with(kLongPrefix) && path.find(L':') == kLongPrefix.size() + 1;
  return has_drive ? path.substr(kLongPrefix.size()) : path;
}

// The cores of the process's affinity mask, or 0 if that holds none back.
int restricted_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed != all ? std::popcount(allowed) : 0;
}

}  // namespace

// A bare name is not looked for in the current folder or on PATH, where anybody may have put a file.
SharedLibrary::SharedLibrary(const std::string& name) {
  if (name.empty()) return;
  const fs::path path = path_from_utf8(name);
  std::error_code ignored;
  handle_ = path.has_parent_path()
                ? LoadLibraryExW(system_path(absolute_path(path, ignored)).c_str(), nullptr,
                                 LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)
                : LoadLibraryExW(path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

bool SharedLibrary::is_loaded(const std::string& name) {
  return GetModuleHandleW(path_from_utf8(name).filename().c_str()) != nullptr;
}

void* SharedLibrary::find(const char* symbol) const {
  if (handle_ == nullptr) return nullptr;
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

std::string environment_variable(const char* name) {
  const fs::path wide = path_from_utf8(name);
  return narrowed(filled_by(
      [&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), text, size); }));
}

fs::path library_directory() {
  static const wchar_t anchor = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     &anchor, &module);
  const fs::path file =
      filled_by([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); });
  std::error_code ignored;
  return real_path(file, ignored).parent_path();
}

fs::path system_path(const fs::path& path) {
  std::error_code error;
  const std::wstring whole = absolute_path(path, error);
  if (whole.size() < kShortPathLimit) return path;
  if (whole.starts_with(kLongPrefix) || whole.starts_with(kDevicePrefix)) return whole;
  return whole.starts_with(LR"(\\)") ? std::wstring(kLongNetworkPrefix) + whole.substr(1)
                                     : std::wstring(kLongPrefix) + whole;
}

fs::path absolute_path(const fs::path& path, std::error_code& error) {
  const std::wstring whole = filled_by(
      [&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); });
  error = whole.empty() ? std::make_error_code(std::errc::invalid_argument) : std::error_code();
  return whole;
}

fs::path real_path(const fs::path& path, std::error_code& error) {
  const HANDLE file =
      CreateFileW(system_path(path).c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    const std::error_condition cause = last_error().default_error_condition();
    error = {cause.value(), cause.category()};
    return {};
  }
  const std::unique_ptr<void, decltype(&CloseHandle)> owner(file, CloseHandle);
  const std::wstring name =
      filled_by([&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(file, text, size, 0); });
  // The drivers of some RAM disks and cloud drives cannot answer.
  if (name.empty()) return absolute_path(path, error);
  error.clear();
  return without_prefix(name);
}

void for_each_name_in(const fs::path& folder, const std::function<void(const std::string&)>& visit) {
  WIN32_FIND_DATAW entry{};
  const HANDLE search = FindFirstFileW(system_path(folder / "*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return;
  const std::unique_ptr<void, decltype(&FindClose)> owner(search, FindClose);
  do {
    if (const std::string name = narrowed(entry.cFileName); name != "." && name != "..") visit(name);
  } while (FindNextFileW(search, &entry) != 0);
}

uint64_t physical_memory_bytes() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  return GlobalMemoryStatusEx(&status) != 0 ? status.ullTotalPhys : 0;
}

// Large pages need a privilege that programs seldom have.
void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) {}

int usable_cores() {
  const int restricted = restricted_cores();
  return restricted > 0 ? restricted : std::max<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

// A new thread has the process's mask already. But Windows 10 keeps a process in one group of at most 64
// cores, so on a larger machine the threads go round the groups.
void unpin_this_thread() {
  const WORD groups = GetActiveProcessorGroupCount();
  if (groups < 2 || restricted_cores() > 0) return;
  static std::atomic<DWORD> threads = 0;
  DWORD core = threads++ % GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  WORD group = 0;
  while (group + 1 < groups && core >= GetActiveProcessorCount(group))
    core -= GetActiveProcessorCount(group++);
  const GROUP_AFFINITY affinity{.Mask = ~KAFFINITY{0} >> (64 - GetActiveProcessorCount(group)),
                                .Group = group};
  SetThreadGroupAffinity(GetCurrentThread(), &affinity, nullptr);
}

SteadyClock::time_point SteadyClock::now() {
  LARGE_INTEGER ticks{};
  LARGE_INTEGER each_second{};
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&each_second);
  const auto [seconds, rest] = std::lldiv(ticks.QuadPart, each_second.QuadPart);
  return time_point(std::chrono::seconds(seconds) + duration(rest * std::nano::den / each_second.QuadPart));
}

// The shortest sleep can last 15 ms.
void doze(std::chrono::microseconds /*time*/) { SwitchToThread(); }

void close_handle(intptr_t handle) { CloseHandle(reinterpret_cast<HANDLE>(handle)); }

}  // namespace mf

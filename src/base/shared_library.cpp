#include "base/shared_library.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "base/files.h"

namespace mf {

SharedLibrary::SharedLibrary(const std::string& name) {
  if (name.empty()) return;
#ifdef _WIN32
  handle_ = LoadLibraryW(path_from_utf8(name).c_str());
#else
  handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
#endif
}

void* SharedLibrary::find(const char* symbol) const {
  if (handle_ == nullptr) return nullptr;
#ifdef _WIN32
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
#else
  return dlsym(handle_, symbol);
#endif
}

}  // namespace mf

#include "webgpu/functions.h"

#include "base/error.h"
#include "base/files.h"
#include "base/shared_library.h"

namespace mf::webgpu {
namespace {

#ifdef _WIN32
constexpr const char* kLibrary = "wgpu_native.dll";
#elif defined(__APPLE__)
constexpr const char* kLibrary = "libwgpu_native.dylib";
#else
constexpr const char* kLibrary = "libwgpu_native.so";
#endif

Functions load() {
  std::string name = environment_variable("MIDFRAME_WEBGPU_LIBRARY");
  if (name.empty()) name = kLibrary;
  const SharedLibrary library(name);
  if (!library) {
    fail(Fault::kUnsupported, "WebGPU is not available: ", name,
         " was not found; set MIDFRAME_WEBGPU_LIBRARY to wgpu-native 27");
  }
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(library.find(symbol));
    if (function == nullptr) fail(Fault::kUnsupported, name, " is not wgpu-native 27: it has no ", symbol);
  };
  // Its structs change between releases. Some builds give no version.
  constexpr uint32_t kRelease = 27;
  decltype(&::wgpuGetVersion) get_version = nullptr;
  find(get_version, "wgpuGetVersion");
  if (const uint32_t release = get_version() >> 24; release != 0 && release != kRelease)
    fail(Fault::kUnsupported, name, " is wgpu-native ", release, ", not ", kRelease);

  Functions functions;
#define MF_FIND(name) find(functions.wgpu##name, "wgpu" #name);
#define MF_FIND_RELEASE(type) MF_FIND(type##Release)
  MF_WEBGPU_FUNCTIONS(MF_FIND)
  MF_WEBGPU_OBJECTS(MF_FIND_RELEASE)
  return functions;
}

}  // namespace

const Functions& api() {
  static const Functions functions = load();
  return functions;
}

}  // namespace mf::webgpu

// With GALLIVM_PERF=nopt, lavapipe gives LLVM's quick code generator a kernel with all its repeated and dead
// instructions. The cheapest of its usual passes remove those in less time than that would spend on them.
#include <dlfcn.h>

#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* LLVMRunPasses(void* module, const char* passes, void* machine,
                                                              void* options) {
  static const auto run = reinterpret_cast<decltype(&LLVMRunPasses)>(dlsym(RTLD_NEXT, "LLVMRunPasses"));
  if (std::string_view(passes) == "mem2reg") passes = "sroa,early-cse,simplifycfg,instsimplify,adce";
  return run(module, passes, machine, options);
}

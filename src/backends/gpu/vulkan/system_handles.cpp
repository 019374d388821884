#include "backends/gpu/vulkan/system_handles.h"

#include "base/system.h"

namespace mf::vulkan {
namespace {

struct HandleCall {
  const char* function;
  VkStructureType type;
};

#ifdef _WIN32
using SystemHandle = intptr_t;
constexpr bool kImporterTakesHandles = false;
constexpr HandleCall kMemoryExporter{"vkGetMemoryWin32HandleKHR",
                                     VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR};
constexpr HandleCall kSemaphoreExporter{"vkGetSemaphoreWin32HandleKHR",
                                        VK_STRUCTURE_TYPE_SEMAPHORE_GET_WIN32_HANDLE_INFO_KHR};
constexpr HandleCall kSemaphoreImporter{"vkImportSemaphoreWin32HandleKHR",
                                        VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_WIN32_HANDLE_INFO_KHR};
#else
using SystemHandle = int;
constexpr bool kImporterTakesHandles = true;
constexpr HandleCall kMemoryExporter{"vkGetMemoryFdKHR", VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR};
constexpr HandleCall kSemaphoreExporter{"vkGetSemaphoreFdKHR", VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR};
constexpr HandleCall kSemaphoreImporter{"vkImportSemaphoreFdKHR",
                                        VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR};
#endif

// VkImportSemaphoreFdInfoKHR, or its form for Windows, which has the name too.
struct SemaphoreImport {
  VkStructureType type;
  const void* next;
  VkSemaphore semaphore;
  VkSemaphoreImportFlags flags;
  VkExternalSemaphoreHandleTypeFlagBits handle_type;
  SystemHandle handle;
  const wchar_t* name;
};

template <class... Arguments>
VkResult call_on_device(const Context& context, const HandleCall& call, Arguments... arguments) {
  const auto function = reinterpret_cast<VkResult(VKAPI_PTR*)(VkDevice, Arguments...)>(
      context.instance().vk().vkGetDeviceProcAddr(context.device(), call.function));
  return function(context.device(), arguments...);
}

// Vulkan's structs for exports on Windows have the same fields as those for file descriptors.
template <class Info>
intptr_t export_handle(const Context& context, const HandleCall& exporter, const Info& info) {
  SystemHandle handle{};
  check(call_on_device(context, exporter, &info, &handle), "export a handle");
  return handle;
}

intptr_t handle_of_semaphore(const Context& context, VkSemaphore semaphore) {
  return export_handle(
      context, kSemaphoreExporter,
      VkSemaphoreGetFdInfoKHR{kSemaphoreExporter.type, nullptr, semaphore, kSemaphoreHandleType});
}

void hand_over(intptr_t handle, const Importer& importer) {
  try {
    importer(handle);
  } catch (...) {
    close_handle(handle);
    throw;
  }
  if constexpr (!kImporterTakesHandles) close_handle(handle);
}

}  // namespace

void export_memory(const Context& context, VkDeviceMemory memory, const Importer& importer) {
  const VkMemoryGetFdInfoKHR info{kMemoryExporter.type, nullptr, memory, kMemoryHandleType};
  hand_over(export_handle(context, kMemoryExporter, info), importer);
}

void export_semaphore(const Context& context, VkSemaphore semaphore, const Importer& importer) {
  hand_over(handle_of_semaphore(context, semaphore), importer);
}

ExportedSemaphore::ExportedSemaphore(const Context& context, VkSemaphore semaphore)
    : handle_(handle_of_semaphore(context, semaphore)) {}

ExportedSemaphore::~ExportedSemaphore() {
  if (owns_handle_) close_handle(handle_);
}

void ExportedSemaphore::import_into(const Context& context, VkSemaphore semaphore) {
  const SemaphoreImport info{.type = kSemaphoreImporter.type,
                             .semaphore = semaphore,
                             .handle_type = kSemaphoreHandleType,
                             .handle = static_cast<SystemHandle>(handle_)};
  check(
      call_on_device(context, kSemaphoreImporter, reinterpret_cast<const VkImportSemaphoreFdInfoKHR*>(&info)),
      "import a semaphore");
  owns_handle_ = !kImporterTakesHandles;
}

}  // namespace mf::vulkan

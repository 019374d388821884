// The part of CUDA's driver interface that Midframe uses. It is declared here and looked up at run time, so
// that neither building nor loading the library needs CUDA. Device addresses are plain pointers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace mf::cuda {

using Stream = CUstream_st*;
using Uuid = std::array<uint8_t, 16>;

// Numbered as CUexternalMemoryHandleType.
enum class MemoryHandleType : int {
  kFile = 1,
  kWin32,
  kWin32Kmt,
  kD3d12Heap,
  kD3d12Resource,
  kD3d11Resource,
  kD3d11ResourceKmt
};

// Numbered as CUexternalSemaphoreHandleType.
enum class SemaphoreHandleType : int {
  kFile = 1,
  kWin32,
  kWin32Kmt,
  kD3d12Fence,
  kD3d11Fence,
  kKeyedMutex = 7,
  kKeyedMutexKmt,
  kTimelineFile,
  kTimelineWin32
};

// A file descriptor, or a Windows handle or its name. CUDA has a union here, whose int is the low half of
// `value` on every machine that it runs on.
struct SystemHandle {
  intptr_t value = 0;
  const void* name = nullptr;
};

struct ExternalMemory {
  MemoryHandleType type;
  SystemHandle handle;
  uint64_t bytes;
  uint32_t is_dedicated = 0;
  std::array<uint32_t, 16> reserved{};
};

struct ExternalRange {
  uint64_t offset;
  uint64_t bytes;
  std::array<uint32_t, 17> reserved{};
};

struct ExternalSemaphore {
  SemaphoreHandleType type;
  SystemHandle handle;
  std::array<uint32_t, 17> reserved{};
};

// The parameters of both a signal and a wait. Only a keyed mutex has a key, and only a wait a timeout.
struct SemaphoreOperation {
  uint64_t value = 0;
  uint64_t unused = 0;
  uint64_t key = 0;
  uint32_t timeout_ms = 0;
  std::array<uint32_t, 29> reserved{};
};

// clang-format off
#define MF_CUDA_FUNCTIONS(X) \
  X(cuInit, unsigned) X(cuGetErrorString, int, const char**) X(cuDeviceGetCount, int*) X(cuDeviceGet, int*, int) \
  X(cuDeviceGetName, char*, int, int) X(cuDeviceGetUuid_v2, Uuid*, int) X(cuDeviceGetAttribute, int*, int, int) \
  X(cuDevicePrimaryCtxRetain, void**, int) X(cuDevicePrimaryCtxRelease_v2, int) \
  X(cuCtxPushCurrent_v2, void*) X(cuCtxPopCurrent_v2, void**) \
  X(cuMemGetInfo_v2, size_t*, size_t*) X(cuMemAlloc_v2, void**, size_t) X(cuMemAllocManaged, void**, size_t, unsigned) \
  X(cuMemAllocHost_v2, void**, size_t) X(cuMemFree_v2, void*) X(cuMemFreeHost, void*) \
  X(cuPointerGetAttributes, unsigned, const int*, void**, const void*) \
  X(cuMemcpyAsync, void*, const void*, size_t, Stream) X(cuMemsetD32Async, void*, unsigned, size_t, Stream) \
  X(cuStreamCreateWithPriority, void**, unsigned, int) X(cuStreamDestroy_v2, void*) \
  X(cuStreamSynchronize, Stream) X(cuStreamIsCapturing, Stream, int*) X(cuStreamWaitEvent, Stream, void*, unsigned) \
  X(cuEventCreate, void**, unsigned) X(cuEventDestroy_v2, void*) X(cuEventRecord, void*, Stream) X(cuEventSynchronize, void*) \
  X(cuModuleLoadData, void**, const void*) X(cuModuleUnload, void*) X(cuModuleGetFunction, void**, void*, const char*) \
  X(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**) \
  X(cuImportExternalMemory, void**, const ExternalMemory*) X(cuDestroyExternalMemory, void*) \
  X(cuExternalMemoryGetMappedBuffer, void**, void*, const ExternalRange*) \
  X(cuImportExternalSemaphore, void**, const ExternalSemaphore*) X(cuDestroyExternalSemaphore, void*) \
  X(cuSignalExternalSemaphoresAsync, void* const*, const SemaphoreOperation*, unsigned, Stream) \
  X(cuWaitExternalSemaphoresAsync, void* const*, const SemaphoreOperation*, unsigned, Stream)
// clang-format on

struct Driver {
#define MF_DECLARE_CUDA_FUNCTION(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  MF_CUDA_FUNCTIONS(MF_DECLARE_CUDA_FUNCTION)
#undef MF_DECLARE_CUDA_FUNCTION
};

// Fails, as unsupported and with the reason, where there is none. $MIDFRAME_CUDA_DRIVER replaces the
// system's.
const Driver& driver();

// Fails unless the result is a success; `action` completes "could not ...".
void check(int result, std::string_view action);

// Whether it is in a GPU's memory that the host cannot touch. It neither loads nor starts the driver: a
// process that has not done so has no such memory.
bool is_device_pointer(const void* address);

// Starts the driver. These are the devices that CUDA_VISIBLE_DEVICES leaves.
int count_devices();

struct Identity {
  int handle = 0;
  std::string name;
  Uuid uuid{};
  std::string pci_address;
};
// Fails, as unsupported, where there is no such device.
Identity identify(size_t number);

}  // namespace mf::cuda

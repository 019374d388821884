// The stand-in as MIDFRAME_CUDA_DRIVER. It is strict where a GPU would be: each stream runs on a thread of
// its own, the host cannot touch device memory, and a copy outside an allocation aborts. So does a managed
// allocation beyond the free memory, which can hang a real GPU.
//
// STAND_IN_GPUS lists the buses of the GPUs that CUDA sees, in its order and in hexadecimal; the default is
// "01". That byte fills a GPU's UUID, as in drop_in/posing_vulkan.c. Each has 1 GiB, of which half is taken.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "stand_in.h"

namespace {

using stand_in::Shared;

// Unlike a descriptor's number, it is not used again when an offer is closed without being taken.
using FileId = std::pair<dev_t, ino_t>;

FileId file_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

enum Result : int { kOk = 0, kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100, kInvalidContext = 201 };
enum class Kind { kPinned, kDevice, kManaged, kImported };

constexpr size_t kTotalBytes = size_t{1} << 30;
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 54;  // Makes an address one that the host cannot use.

struct Allocation {
  size_t bytes;
  Kind kind;
  int gpu;
};

struct Stream {
  std::deque<std::function<void()>> tasks;
  uint64_t added = 0;
  uint64_t done = 0;
  bool has_thread = false;
  bool is_capturing = false;
};

struct Event {
  Stream* stream = nullptr;
  uint64_t position = 0;
};

struct State {
  std::mutex mutex;
  std::mutex pageable_copy;
  std::condition_variable changed;
  std::map<uintptr_t, Allocation> allocations;
  std::map<FileId, Shared> offered;
  std::deque<Stream> streams{1};
  std::atomic<uint64_t> bytes_over_bus = 0;
  std::atomic<int> live_objects = 0;
};
State& state = *new State;  // Its threads outlive the exit handlers.
thread_local std::vector<int> current_gpus;

void require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "the stand-in for CUDA met %s\n", fault);
  std::abort();
}

std::vector<int> buses() {
  std::vector<int> found;
  const char* list = std::getenv("STAND_IN_GPUS");
  for (char* rest = const_cast<char*>(list != nullptr ? list : "01"); *rest != '\0';)
    found.push_back(static_cast<int>(std::strtol(rest, &rest, 16)));
  return found;
}

// Null for ordinary host memory.
const Allocation* find(uintptr_t address, size_t bytes = 1) {
  const std::scoped_lock lock(state.mutex);
  auto found = state.allocations.upper_bound(address);
  if (found == state.allocations.begin()) return nullptr;
  --found;
  if (address - found->first >= found->second.bytes) return nullptr;
  require(address + bytes <= found->first + found->second.bytes, "an access beyond an allocation");
  return &found->second;
}

std::byte* on_host(uintptr_t address) {
  return reinterpret_cast<std::byte*>(address & ~kDeviceBit);  // NOLINT(performance-no-int-to-ptr)
}

size_t free_bytes() {
  const std::scoped_lock lock(state.mutex);
  size_t bytes = kTotalBytes / 2;
  for (const auto& [address, allocation] : state.allocations)
    bytes -= allocation.kind == Kind::kDevice ? allocation.bytes : 0;
  return bytes;
}

int note_allocation(uintptr_t* address, void* memory, size_t bytes, Kind kind) {
  const std::scoped_lock lock(state.mutex);
  *address = reinterpret_cast<uintptr_t>(memory) |
             (kind == Kind::kDevice || kind == Kind::kImported ? kDeviceBit : 0);
  state.allocations[*address] = {bytes, kind, current_gpus.back()};
  ++state.live_objects;
  return kOk;
}

int allocate(uintptr_t* address, size_t bytes, Kind kind) {
  if (current_gpus.empty()) return kInvalidContext;
  if (bytes == 0) return kInvalidValue;
  if (kind != Kind::kPinned && bytes > free_bytes()) {
    require(kind != Kind::kManaged, "a managed allocation beyond the free memory");
    return kOutOfMemory;
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? kOutOfMemory : note_allocation(address, memory, bytes, kind);
}

// Unlike the real driver it waits for nothing, so that memory which is freed too early shows.
int release(uintptr_t address, bool is_pinned) {
  if (current_gpus.empty()) return kInvalidContext;
  const std::scoped_lock lock(state.mutex);
  const auto node = state.allocations.extract(address);
  require(!node.empty() && (node.mapped().kind == Kind::kPinned) == is_pinned, "a wrong pointer to free");
  if (node.mapped().kind != Kind::kImported) munmap(on_host(address), node.mapped().bytes);
  --state.live_objects;
  return kOk;
}

Stream& resolve(Stream* stream) { return stream != nullptr ? *stream : state.streams.front(); }

void serve(Stream& stream) {
  std::unique_lock lock(state.mutex);
  for (;;) {
    state.changed.wait(lock, [&] { return !stream.tasks.empty(); });
    const std::function<void()> task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    lock.unlock();
    task();
    lock.lock();
    ++stream.done;
    state.changed.notify_all();
  }
}

int add(Stream* given, std::function<void()> task) {
  if (current_gpus.empty()) return kInvalidContext;
  const std::scoped_lock lock(state.mutex);
  Stream& stream = resolve(given);
  if (!std::exchange(stream.has_thread, true)) std::thread(serve, std::ref(stream)).detach();
  stream.tasks.push_back(std::move(task));
  ++stream.added;
  state.changed.notify_all();
  return kOk;
}

Event end_of(Stream* stream) {
  const std::scoped_lock lock(state.mutex);
  return {&resolve(stream), resolve(stream).added};
}

int wait_for(const Event& event) {
  std::unique_lock lock(state.mutex);
  state.changed.wait(lock, [&] { return event.stream == nullptr || event.stream->done >= event.position; });
  return kOk;
}

template <class Object>
int create(Object** handle, Object object) {
  if (current_gpus.empty()) return kInvalidContext;
  *handle = new Object(std::move(object));
  ++state.live_objects;
  return kOk;
}

template <class Object>
int destroy(Object* handle) {
  delete handle;
  --state.live_objects;
  return kOk;
}

template <class Field>
Field field_at(const void* structure, size_t offset) {
  Field value;
  std::memcpy(&value, static_cast<const char*>(structure) + offset, sizeof(value));
  return value;
}

// A descriptor that Vulkan did not export is a file. As a semaphore, its first eight bytes are the value.
int import_file(Shared** handle, int descriptor, size_t bytes) {
  const std::optional<Shared> offered = stand_in::take(descriptor);
  Shared shared = offered.value_or(Shared{});
  if (!offered) {
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED) return kInvalidValue;
    auto* counter = static_cast<std::atomic<uint64_t>*>(mapped);
    shared = {static_cast<std::byte*>(mapped), bytes, [counter](uint64_t value) { *counter = value; },
              [counter](uint64_t value) {
                while (*counter < value) usleep(100);
              }};
  }
  shared.bytes = bytes;
  close(descriptor);
  return create(handle, shared);
}

int use_semaphores(Shared* const* semaphores, const std::byte* parameters, unsigned count, Stream* stream,
                   std::function<void(uint64_t)> Shared::* operation) {
  constexpr size_t kParameterBytes = 144;
  int result = kOk;
  for (unsigned i = 0; i < count; ++i) {
    result = add(stream, [use = semaphores[i]->*operation,
                          value = field_at<uint64_t>(parameters, i * kParameterBytes)] { use(value); });
  }
  return result;
}

// One side of the copy kernel's parameters.
struct Side {
  uintptr_t address;
  std::array<int64_t, 3> strides;

  [[nodiscard]] uintptr_t at(int64_t i, int64_t j, int64_t k) const {
    return address + i * strides[0] + j * strides[1] + k * strides[2];
  }
  void check(const std::array<int64_t, 3>& counts, size_t element) const {
    uintptr_t first = address;
    size_t bytes = element;
    for (size_t axis = 0; axis < counts.size(); ++axis) {
      first += std::min<int64_t>(0, (counts[axis] - 1) * strides[axis]);
      bytes += std::abs((counts[axis] - 1) * strides[axis]);
      require((address | strides[axis]) % element == 0, "a misaligned access");
    }
    require(find(first, bytes) != nullptr, "a kernel's access to memory that is not CUDA's");
  }
};

}  // namespace

void stand_in::offer(int descriptor, const Shared& shared) {
  const std::scoped_lock lock(state.mutex);
  state.offered[file_of(descriptor)] = shared;
}

std::optional<Shared> stand_in::take(int descriptor) {
  const std::scoped_lock lock(state.mutex);
  auto node = state.offered.extract(file_of(descriptor));
  return node.empty() ? std::nullopt : std::optional(node.mapped());
}

// For tests: what has been copied between the device and the host, and what has been made and not destroyed.
STAND_IN_API uint64_t stand_in_bytes_over_bus() { return state.bytes_over_bus; }
STAND_IN_API int stand_in_live_objects() { return state.live_objects; }

// NOLINTBEGIN(readability-identifier-naming)

STAND_IN_API int cuInit(unsigned /*flags*/) { return buses().empty() ? kNoDevice : kOk; }
STAND_IN_API int cuGetErrorString(int result, const char** text) {
  *text = result == kOutOfMemory ? "out of memory" : "refused by the stand-in";
  return kOk;
}
STAND_IN_API int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(buses().size());
  return kOk;
}
STAND_IN_API int cuDeviceGet(int* gpu, int number) {
  *gpu = number;
  return kOk;
}
STAND_IN_API int cuDeviceGetName(char* name, int room, int gpu) {
  std::snprintf(name, room, "stand-in %02x", buses().at(gpu));
  return kOk;
}
STAND_IN_API int cuDeviceGetUuid_v2(void* uuid, int gpu) {
  std::memset(uuid, buses().at(gpu), 16);
  return kOk;
}
STAND_IN_API int cuDeviceGetAttribute(int* value, int attribute, int gpu) {
  constexpr int kPciBus = 33;
  constexpr int kManagedMemory = 83;
  *value = attribute == kPciBus ? buses().at(gpu) : static_cast<int>(attribute == kManagedMemory);
  return kOk;
}

STAND_IN_API int cuDevicePrimaryCtxRetain(intptr_t* context, int gpu) {
  *context = gpu + 1;
  ++state.live_objects;
  return kOk;
}
STAND_IN_API int cuDevicePrimaryCtxRelease_v2(int /*gpu*/) {
  --state.live_objects;
  return kOk;
}
STAND_IN_API int cuCtxPushCurrent_v2(intptr_t context) {
  current_gpus.push_back(static_cast<int>(context) - 1);
  return kOk;
}
STAND_IN_API int cuCtxPopCurrent_v2(intptr_t* context) {
  *context = current_gpus.back() + 1;
  current_gpus.pop_back();
  return kOk;
}

STAND_IN_API int cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = free_bytes();
  *total = kTotalBytes;
  return current_gpus.empty() ? kInvalidContext : kOk;
}
STAND_IN_API int cuMemAlloc_v2(uintptr_t* address, size_t bytes) {
  return allocate(address, bytes, Kind::kDevice);
}
STAND_IN_API int cuMemAllocManaged(uintptr_t* address, size_t bytes, unsigned /*flags*/) {
  return allocate(address, bytes, Kind::kManaged);
}
STAND_IN_API int cuMemAllocHost_v2(uintptr_t* address, size_t bytes) {
  return allocate(address, bytes, Kind::kPinned);
}
STAND_IN_API int cuMemFree_v2(uintptr_t address) { return release(address, false); }
STAND_IN_API int cuMemFreeHost(uintptr_t address) { return release(address, true); }

STAND_IN_API int cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                                        uintptr_t address) {
  const Allocation* found = find(address);
  for (unsigned i = 0; i < count; ++i) {
    auto* number = static_cast<int*>(values[i]);
    switch (attributes[i]) {
      case 2: *number = found == nullptr ? 0 : found->kind == Kind::kPinned ? 1 : 2; break;
      case 3: *static_cast<uintptr_t*>(values[i]) = found != nullptr ? address : 0; break;
      case 8: *number = static_cast<int>(found != nullptr && found->kind == Kind::kManaged); break;
      case 9: *number = found != nullptr ? found->gpu : -2; break;
      default: return kInvalidValue;
    }
  }
  return kOk;
}

STAND_IN_API int cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  const std::scoped_lock lock(state.mutex);
  *stream = &state.streams.emplace_back();
  return kOk;
}
STAND_IN_API int cuStreamCreateWithPriority(Stream** stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}
STAND_IN_API int cuStreamDestroy_v2(Stream* /*stream*/) { return kOk; }
STAND_IN_API int cuStreamSynchronize(Stream* stream) { return wait_for(end_of(stream)); }
STAND_IN_API int cuStreamBeginCapture_v2(Stream* stream, int /*mode*/) {
  stream->is_capturing = true;
  return kOk;
}
STAND_IN_API int cuStreamEndCapture(Stream* stream, void** /*graph*/) {
  stream->is_capturing = false;
  return kOk;
}
STAND_IN_API int cuStreamIsCapturing(Stream* stream, int* status) {
  *status = static_cast<int>(stream != nullptr && stream->is_capturing);
  return kOk;
}
STAND_IN_API int cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* user) {
  return add(stream, [=] { function(user); });
}

STAND_IN_API int cuEventCreate(Event** event, unsigned /*flags*/) { return create(event, Event{}); }
STAND_IN_API int cuEventDestroy_v2(Event* event) { return destroy(event); }
STAND_IN_API int cuEventRecord(Event* event, Stream* stream) {
  *event = end_of(stream);
  return kOk;
}
STAND_IN_API int cuEventSynchronize(const Event* event) { return wait_for(*event); }
STAND_IN_API int cuStreamWaitEvent(Stream* stream, const Event* event, unsigned /*flags*/) {
  return add(stream, [recorded = *event] { wait_for(recorded); });
}

// As with the real driver, a copy of ordinary host memory is over when the call returns, and no other thread
// can signal a semaphore meanwhile.
STAND_IN_API int cuMemcpyAsync(uintptr_t target, uintptr_t source, size_t bytes, Stream* stream) {
  if (((target ^ source) & kDeviceBit) != 0) state.bytes_over_bus += bytes;
  const int result = add(stream, [=] {
    for (const uintptr_t side : {target, source})
      require(find(side, bytes) != nullptr || (side & kDeviceBit) == 0, "a copy of freed memory");
    std::memcpy(on_host(target), on_host(source), bytes);
  });
  if (find(target) != nullptr && find(source) != nullptr) return result;
  const std::scoped_lock lock(state.pageable_copy);
  wait_for(end_of(stream));
  return result;
}

STAND_IN_API int cuMemsetD32Async(uintptr_t target, unsigned value, size_t count, Stream* stream) {
  return add(stream, [=] {
    require(find(target, count * sizeof(value)) != nullptr, "a fill of memory that is not CUDA's");
    std::fill_n(reinterpret_cast<unsigned*>(on_host(target)), count, value);
  });
}

STAND_IN_API int cuModuleLoadData(int** module, const char* ptx) {
  return std::strstr(ptx, ".entry copy_elements") != nullptr ? create(module, 0) : kInvalidValue;
}
STAND_IN_API int cuModuleUnload(int* module) { return destroy(module); }
STAND_IN_API int cuModuleGetFunction(int** function, int* module, const char* name) {
  *function = module;
  return std::strcmp(name, "copy_elements") == 0 ? kOk : kInvalidValue;
}

// Does what src/backends/cuda/copy.ptx does.
STAND_IN_API int cuLaunchKernel(int* /*function*/, unsigned blocks, unsigned rows, unsigned /*layers*/,
                                unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared_bytes*/,
                                Stream* stream, void** parameters, void** /*extra*/) {
  constexpr size_t kPieceBytes = 80;
  const auto piece_count = field_at<uint32_t>(parameters[1], 0);
  const auto word = field_at<uintptr_t>(parameters[2], 0);
  const auto wanted = field_at<uint32_t>(parameters[2], 8);
  const bool leaves_target = field_at<uint32_t>(parameters[2], 12) != 0;
  if (blocks == 0 || rows == 0 || rows > 65535 || threads > 1024 || piece_count > 4) return kInvalidValue;
  int result = kOk;
  for (size_t piece = 0; piece < piece_count; ++piece) {
    const auto target = field_at<Side>(parameters[0], piece * kPieceBytes);
    const auto source = field_at<Side>(parameters[0], piece * kPieceBytes + 32);
    const auto numbers = field_at<std::array<uint32_t, 3>>(parameters[0], piece * kPieceBytes + 64);
    const std::array<int64_t, 3> counts{numbers[0], numbers[1] / numbers[0], rows};
    const int64_t in_row = std::min<int64_t>(numbers[1], int64_t{blocks / piece_count} * threads);
    const size_t element = numbers[2];
    if (((target.address ^ source.address) & kDeviceBit) != 0)
      state.bytes_over_bus += in_row * rows * element;
    result = add(stream, [=] {
      target.check(counts, element);
      source.check(counts, element);
      require(word == 0 || find(word, sizeof(wanted)) != nullptr, "a kernel's access to freed memory");
      const bool is_met = word == 0 || field_at<uint32_t>(on_host(word), 0) == wanted;
      if (!is_met && leaves_target) return;
      for (int64_t k = 0; k < counts[2]; ++k) {
        for (int64_t thread = 0; thread < in_row; ++thread) {
          const auto [j, i] = std::div(thread, counts[0]);
          std::byte* written = on_host(target.at(i, j, k));
          is_met ? std::memcpy(written, on_host(source.at(i, j, k)), element)
                 : std::memset(written, 0xFF, element);
        }
      }
    });
  }
  return result;
}

STAND_IN_API int cuImportExternalMemory(Shared** memory, const void* description) {
  constexpr int kOpaqueFile = 1;
  if (field_at<int>(description, 0) != kOpaqueFile) return kInvalidValue;
  return import_file(memory, field_at<int>(description, 8), field_at<uint64_t>(description, 24));
}
STAND_IN_API int cuExternalMemoryGetMappedBuffer(uintptr_t* address, const Shared* memory,
                                                 const void* description) {
  const auto [offset, bytes] = field_at<std::array<uint64_t, 2>>(description, 0);
  if (offset + bytes > memory->bytes) return kInvalidValue;
  return note_allocation(address, memory->memory + offset, bytes, Kind::kImported);
}
STAND_IN_API int cuDestroyExternalMemory(Shared* memory) {
  require(find(reinterpret_cast<uintptr_t>(memory->memory) | kDeviceBit) == nullptr,
          "imported memory that is still mapped");
  return destroy(memory);
}

STAND_IN_API int cuImportExternalSemaphore(Shared** semaphore, const void* description) {
  constexpr int kTimelineFile = 9;
  if (field_at<int>(description, 0) != kTimelineFile) return kInvalidValue;
  return import_file(semaphore, field_at<int>(description, 8), sizeof(uint64_t));
}
STAND_IN_API int cuDestroyExternalSemaphore(Shared* semaphore) { return destroy(semaphore); }
STAND_IN_API int cuSignalExternalSemaphoresAsync(Shared* const* semaphores, const std::byte* parameters,
                                                 unsigned count, Stream* stream) {
  const std::scoped_lock lock(state.pageable_copy);
  return use_semaphores(semaphores, parameters, count, stream, &Shared::signal);
}
STAND_IN_API int cuWaitExternalSemaphoresAsync(Shared* const* semaphores, const std::byte* parameters,
                                               unsigned count, Stream* stream) {
  return use_semaphores(semaphores, parameters, count, stream, &Shared::wait);
}

// NOLINTEND(readability-identifier-naming)

#include "oidn/device.h"

#include <algorithm>
#include <cstdio>

#include "oidn/environment.h"
#include "oidn/external_types.h"
#include "oidn/physical_devices.h"

namespace midframe::oidn {
namespace {

// The release whose interface this is.
constexpr int kMajor = 2;
constexpr int kMinor = 5;
constexpr int kPatch = 1;

constexpr const char* kVerbose = "OIDN_VERBOSE";
constexpr const char* kThreads = "OIDN_NUM_THREADS";
constexpr const char* kAffinity = "OIDN_SET_AFFINITY";

int overridden(const char* variable, int value) { return number_in_environment(variable).value_or(value); }

}  // namespace

Device::Device(std::string id, mf_cuda_stream stream)
    : id_(std::move(id)),
      stream_(stream),
      verbosity_(overridden(kVerbose, 0)),
      threads_(overridden(kThreads, 0)),
      pins_threads_(overridden(kAffinity, 1) != 0) {}

int Device::get(std::string_view name) const {
  if (name == "type") return static_cast<int>(type_of(id_));
  if (name == "version") return 10000 * kMajor + 100 * kMinor + kPatch;
  if (name == "versionMajor") return kMajor;
  if (name == "versionMinor") return kMinor;
  if (name == "versionPatch") return kPatch;
  if (name == "systemMemorySupported") return 1;
  if (name == "managedMemorySupported") return resolved(Storage::kUndefined) == Storage::kManaged ? 1 : 0;
  if (name == "externalMemoryTypes")
    return cuda_ ? flags_of(kMemoryTypes) | static_cast<int>(kDedicatedMemory) : 0;
  if (name == "externalSemaphoreTypes") return cuda_ ? flags_of(kSemaphoreTypes) : 0;
  if (name == "verbose") return verbosity_;
  if (name == "numThreads") return threads_;
  if (name == "setAffinity") return pins_threads_ ? 1 : 0;
  fail(Fault::kInvalidArgument, "a device has no integer parameter '", name, "'");
}

void Device::set(std::string_view name, int value) {
  if (name == "verbose") {
    verbosity_ = overridden(kVerbose, value);
  } else if (name == "numThreads") {
    threads_ = overridden(kThreads, value);
  } else if (name == "setAffinity") {
    pins_threads_ = overridden(kAffinity, value) != 0;
  } else {
    warn_of_unknown(name);
  }
  is_changed_ = true;
}

mf_device_info Device::open(const char* id) {
  const int cores = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  const mf_device_options options{
      .id = id,
      .threads = std::clamp(threads_, 0, cores),
      .flags = MF_DEVICE_SHARE_MEMORY,
      .warning = [](void* self, const char* message) { static_cast<const Device*>(self)->warn(message); },
      .warning_user = this};
  opened_ = midframe::Device(options);
  opened_in_ = {};
  denoisers_.clear();
  const mf_device_info info = opened_->info();
  is_gpu_ = info.kind != MF_DEVICE_CPU;
  // A GPU has none of its own, but copies to it and from it do.
  threads_ = info.threads > 0 ? info.threads : options.threads > 0 ? options.threads : cores;
  return info;
}

const midframe::Device& Device::opened() {
  if (is_gpu_ && !cuda_ && opened_in_.is_inherited() && offers_cpu()) {
    warn("using the CPU, because the GPU was opened before this process was forked");
    open("cpu");
  }
  return *opened_;
}

void Device::commit() {
  if (opened_) fail(Fault::kInvalidOperation, "a device can be committed only once");
  std::shared_ptr<const CudaStream> cuda;
  if (type_of(id_) == DeviceType::kCuda)
    cuda = std::make_shared<CudaStream>(whole_number(id_.substr(id_.find(':') + 1)).value_or(0), stream_);
  const mf_device_info info = open(id_.c_str());
  cuda_ = std::move(cuda);
  pins_threads_ = false;  // Midframe leaves its threads to the scheduler.
  is_changed_ = false;
  if (!is_verbose()) return;
  std::printf("Midframe %s, in place of Open Image Denoise %d.%d.%d\n  Device: %s, %s (%s)\n", mf_version(),
              kMajor, kMinor, kPatch, info.id, info.name, info.driver);
  std::fflush(stdout);
}

void Device::check_ready() const {
  if (!is_changed_) return;
  fail(Fault::kInvalidOperation,
       opened_ ? "a parameter of the device was set after its commit" : "the device has not been committed");
}

std::shared_ptr<Denoiser> Device::standard_denoiser(const Recipe& recipe, const Model& model) {
  const midframe::Device& device = opened();
  std::erase_if(denoisers_, [](const auto& known) { return known.second.expired(); });
  for (const auto& [made_from, known] : denoisers_) {
    if (auto denoiser = known.lock(); denoiser && made_from == recipe) return denoiser;
  }
  auto denoiser = std::make_shared<Denoiser>(device, recipe.options(model));
  denoisers_.emplace_back(recipe, denoiser);
  return denoiser;
}

Storage Device::resolved(Storage storage) const {
  if (storage != Storage::kUndefined) return storage;
  return !cuda_ || cuda_->context().has_managed_memory() ? Storage::kManaged : Storage::kHost;
}

Place Device::allocate(size_t bytes, Storage storage) {
  using mf::cuda::MemoryKind;
  const midframe::Device& device = opened();
  std::shared_ptr<Allocation> allocation;
  if (cuda_) {
    constexpr std::array kKinds{MemoryKind::kPinned, MemoryKind::kDevice, MemoryKind::kManaged};
    const MemoryKind kind = kKinds.at(static_cast<int>(resolved(storage)) - static_cast<int>(Storage::kHost));
    allocation = std::make_shared<Allocation>(cuda_->context().allocate(bytes, kind), cuda_);
  } else if (storage == Storage::kDevice && is_gpu_) {
    try {
      allocation = std::make_shared<Allocation>(bytes, &device);
    } catch (const Error& error) {
      warn(std::string("keeping a buffer in host memory: ") + error.what());
    }
  }
  if (!allocation) allocation = std::make_shared<Allocation>(bytes, nullptr);
  return {allocation->address(), allocation};
}

void Device::check_reachable(const void* address, std::string_view name) const {
  if (cuda_ || !mf::cuda::is_device_pointer(address)) return;
  fail(Fault::kInvalidArgument, name,
       " points to CUDA's device memory, but the device is not a CUDA device; ",
       "create one with OIDN_DEVICE_TYPE_CUDA, or set OIDN_DEFAULT_DEVICE=cuda");
}

Place Device::borrow(std::byte* address) const {
  if (!cuda_) return {address};
  return {address, std::make_shared<Allocation>(mf::cuda::Object(mf::cuda::Object(), address), cuda_)};
}

// The original's CUDA device takes ordinary memory, where it can, for managed memory.
Storage Device::storage_at(const std::byte* address) const {
  using mf::cuda::MemoryKind;
  const MemoryKind kind = cuda_ ? cuda_->context().kind_at(address) : MemoryKind::kPinned;
  if (kind == MemoryKind::kPinned) return Storage::kHost;
  return kind == MemoryKind::kDevice ? Storage::kDevice : Storage::kManaged;
}

void Device::wait() {
  queue_.wait();
  if (cuda_) cuda_->wait();
}

void Device::finish() {
  queue_.finish();
  if (!cuda_) return;
  cuda_->finish();
  has_cuda_jobs_ = false;
  check(mf_device_finish_frames(opened_->get()));
}

void Device::check_cuda_jobs() {
  if (!has_cuda_jobs_ || opened_in_.is_inherited()) return;
  const mf_status status = mf_cuda_check_jobs(opened_->get());
  if (status != MF_OK && has_cuda_jobs_.exchange(false)) check(status);
}

void Device::warn(std::string_view message) const {
  // The original never leaves a GPU, so a host has no other way to learn why it has become slow.
  if (is_verbose() || message.starts_with("using the CPU"))
    std::fprintf(stderr, "Warning: %s\n", std::string(message).c_str());
}

void Device::warn_of_unknown(std::string_view name) const {
  warn("there is no parameter '" + std::string(name) + "' of this type");
}

Place Buffer::range(size_t offset, size_t size) const {
  if (offset > bytes || size > bytes - offset)
    fail(Fault::kInvalidArgument, size, " bytes at offset ", offset, " exceed the buffer's ", bytes);
  return place + offset;
}

}  // namespace midframe::oidn

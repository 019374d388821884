#include "api/cuda/bridge.h"

#include <algorithm>

#include "api/cuda/open_cuda.h"
#include "runtime/frame_timeline.h"

namespace mf::api {
namespace {

using cuda::Driver;
using vulkan::SharedSemaphore;

#ifdef _WIN32
constexpr auto kSharedMemoryType = cuda::MemoryHandleType::kWin32;
constexpr auto kSharedSemaphoreType = cuda::SemaphoreHandleType::kTimelineWin32;
#else
constexpr auto kSharedMemoryType = cuda::MemoryHandleType::kFile;
constexpr auto kSharedSemaphoreType = cuda::SemaphoreHandleType::kTimelineFile;
#endif

DeviceInfo as_cuda_sees(size_t number) {
  const cuda::Identity identity = cuda::identify(number);
  return {.id = text("cuda:", number),
          .name = identity.name,
          .uuid = identity.uuid,
          .pci_address = identity.pci_address};
}

cuda::Copy backwards(const cuda::Copy& copy) {
  cuda::Copy result{const_cast<std::byte*>(copy.source), copy.target, copy.element_bytes, copy.axes,
                    copy.touches_host};
  for (cuda::Axis& axis : result.axes) std::swap(axis.target_stride, axis.source_stride);
  return result;
}

cuda::Object import_semaphore(const cuda::Context& context, vulkan::SharedQueue& queue,
                              SharedSemaphore which) {
  cuda::Object imported;
  queue.export_semaphore(
      which, [&](intptr_t handle) { imported = context.import_semaphore({kSharedSemaphoreType, {handle}}); });
  return imported;
}

cuda::Object map_shared(const cuda::Context& context, const vulkan::SharedMemory& memory) {
  cuda::Object imported;
  memory.export_to([&](intptr_t handle) {
    imported = context.import_memory({kSharedMemoryType, {handle}, memory.allocated_bytes});
  });
  return context.map(imported, memory.allocated_bytes);
}

}  // namespace

DeviceInfo describe_cuda_device(size_t number) {
  return vulkan::describe_shared_device(as_cuda_sees(number));
}

std::unique_ptr<mf_device> open_cuda_device(size_t number, const DeviceOptions& options) {
  auto queue = vulkan::open_shared_queue(as_cuda_sees(number), options, MF_CUDA_MAX_ENQUEUED_JOBS);
  auto handle = std::make_unique<mf_device>(queue->device(), options.warn, mf_device::Host::kCuda);
  handle->own_frames = std::make_shared<CudaBridge>(number, std::move(queue));
  return handle;
}

CudaBridge::CudaBridge(size_t number, std::unique_ptr<vulkan::SharedQueue> queue)
    : queue_(std::move(queue)),
      context_(std::make_shared<cuda::Context>(number)),
      copier_(*context_),
      copied_(import_semaphore(*context_, *queue_, SharedSemaphore::kCopied)),
      computed_(import_semaphore(*context_, *queue_, SharedSemaphore::kComputed)),
      stamp_(map_shared(*context_, queue_->stamp())),
      watch_(*queue_, *context_, computed_.get()) {
  constexpr unsigned kWithoutTiming = 2;
  end_of_job_ =
      context_->create("create an event", &Driver::cuEventCreate, &Driver::cuEventDestroy_v2, kWithoutTiming);
}

CudaBridge::~CudaBridge() {
  const std::scoped_lock turn(queue_->turn());
  make_way();
}

uint64_t CudaBridge::begin_frame() {
  FrameTimeline& frames = *queue_->device()->frames();
  const uint64_t latest = frames.clock().current;
  const uint64_t reached = queue_->reached();
  // Frames after the last submission have no work.
  frames.begin(latest + 1, reached >= watch_.latest() ? latest : reached);
  return latest + 1;
}

// A loss that met no enqueued job leaves earlier results good to read.
void CudaBridge::check_outputs() {
  if (!queue_->has_run(watch_.latest())) watch_.check();
}

void CudaBridge::update() {
  watch_.check();
  const std::unique_lock turn(queue_->turn(), std::try_to_lock);
  if (turn) begin_frame();
}

void CudaBridge::wait_for_jobs() {
  const int result = context_->try_call(&Driver::cuEventSynchronize, end_of_job_.get());
  // A CUDA that has failed, or has shut down as the process exits, would leave Vulkan waiting for ever.
  if (result != 0) queue_->skip_to(watch_.latest());
  watch_.finish();
  cuda::check(result, "finish the jobs");
}

// CUDA may wait for all its streams when it frees, so this is only for calls that wait anyway.
void CudaBridge::free_outgrown_staging() {
  for (std::list<Staging>& rooms : staging_) {
    while (rooms.size() > 1) rooms.pop_front();
  }
}

void CudaBridge::finish() {
  const std::scoped_lock turn(queue_->turn());
  wait_for_jobs();
  queue_->device()->frames()->finish();
  free_outgrown_staging();
}

// It never waits for another thread's job, whose progress function may need a lock that the caller holds.
// What is released meanwhile is destroyed in a later frame.
void CudaBridge::make_way() noexcept try {
  const std::unique_lock turn(queue_->turn(), std::try_to_lock);
  if (!turn || has_job_) return;
  finish();
  staging_.clear();
} catch (const std::exception&) {
  return;  // A release cannot fail.
}

CudaBridge::Staging& CudaBridge::staging(size_t index, uint64_t bytes) {
  if (index == staging_.size()) staging_.emplace_back();
  std::list<Staging>& rooms = staging_[index];
  if (!rooms.empty() && rooms.back().buffer.buffer->size() >= bytes) return rooms.back();
  // Earlier jobs may wait for the caller, so their rooms stay. Outgrowing them all together keeps them few.
  uint64_t outgrown_bytes = 0;
  for (const Staging& room : rooms) outgrown_bytes += room.buffer.buffer->size();
  const vulkan::SharedBuffer shared = queue_->create_buffer(std::max(bytes, outgrown_bytes));
  rooms.push_back({{queue_->device(), shared.buffer}, shared.handle, map_shared(*context_, shared.memory)});
  return rooms.back();
}

CudaBridge::Job::Job(CudaBridge& bridge, cuda::Stream stream)
    : bridge_(bridge), stream_(stream), turn_(bridge.queue_->turn()) {
  if (bridge.has_job_) fail(Fault::kBusy, "a job's callback cannot start another on the same CUDA device");
  bridge.watch_.check();
  int capture = 0;
  context().call("use the stream", &Driver::cuStreamIsCapturing, stream, &capture);
  if (capture != 0)
    fail(Fault::kUnsupported, "the stream is capturing a graph, which cannot hold Vulkan's work");
  context().call("use the stream", &Driver::cuStreamWaitEvent, stream, bridge.end_of_job_.get(), 0U);
  bridge.has_job_ = true;
}

// Even a job that failed may have copies under way.
CudaBridge::Job::~Job() {
  context().try_call(&Driver::cuEventRecord, bridge_.end_of_job_.get(), stream_);
  bridge_.has_job_ = false;
}

CudaBridge::Staging& CudaBridge::Job::stage(cuda::Copy outward, bool is_read, bool is_written) {
  int64_t bytes = outward.element_bytes;
  for (size_t axis = outward.axes.size(); axis-- > 0;) {
    outward.axes[axis].source_stride = bytes;
    bytes *= outward.axes[axis].count;
  }
  Staging& room = bridge_.staging(staged_count_++, bytes);
  outward.source = static_cast<const std::byte*>(room.mapped.get());
  if (is_read) inputs_.push_back(backwards(outward));
  if (!is_written) input_starts_.push_back(outward.target);
  if (is_written) outputs_.push_back(std::move(outward));
  return room;
}

void CudaBridge::Job::enqueue(const std::function<void(gpu::Encoder&)>& encode) {
  vulkan::SharedQueue& queue = *bridge_.queue_;
  bridge_.copier_.enqueue(inputs_, stream_);
  if (bridge_.watch_.latest() == 0)
    context().call("clear memory", &Driver::cuMemsetD32Async, bridge_.stamp_.get(), 0U, size_t{1}, stream_);
  queue.make_room();
  const uint64_t frame = bridge_.begin_frame();
  const cuda::SemaphoreOperation in_frame{.value = frame};
  void* copied = bridge_.copied_.get();
  void* computed = bridge_.computed_.get();
  context().call("signal Vulkan", &Driver::cuSignalExternalSemaphoresAsync, &copied, &in_frame, 1U, stream_);
  queue.submit(frame, encode);
  bridge_.watch_.add(frame);
  context().call("wait for Vulkan", &Driver::cuWaitExternalSemaphoresAsync, &computed, &in_frame, 1U,
                 stream_);
  copy_outputs_of(frame);
}

// If the device is lost, an input that was to be replaced stays. No other output may pass for a result.
void CudaBridge::Job::copy_outputs_of(uint64_t frame) {
  const auto others = std::partition(outputs_.begin(), outputs_.end(), [&](const cuda::Copy& output) {
    return std::ranges::count(input_starts_, output.target) != 0;
  });
  cuda::Proviso ran{bridge_.stamp_.get(), static_cast<uint32_t>(frame), cuda::Otherwise::kLeaveTarget};
  bridge_.copier_.enqueue({outputs_.begin(), others}, stream_, ran);
  ran.otherwise = cuda::Otherwise::kSetEveryBit;
  bridge_.copier_.enqueue({others, outputs_.end()}, stream_, ran);
}

void CudaBridge::Job::run_blocking(const std::function<bool()>& run) {
  bridge_.wait_for_jobs();
  bridge_.free_outgrown_staging();
  bridge_.copier_.enqueue(inputs_, stream_);
  bridge_.begin_frame();
  context().wait_for(stream_);
  if (!run() || outputs_.empty()) return;
  bridge_.copier_.enqueue(outputs_, stream_);
  context().wait_for(stream_);
}

}  // namespace mf::api

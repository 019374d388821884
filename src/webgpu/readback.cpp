#include "webgpu/readback.h"

#include "base/error.h"

namespace mf::webgpu {
namespace {

constexpr WGPUMapAsyncStatus kUnanswered = WGPUMapAsyncStatus_Force32;

}  // namespace

Readback::Readback(Context& context, Account& account, uint64_t bytes)
    : context_(context),
      bytes_(bytes),
      buffer_(context.create_buffer(account, bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst)) {}

void Readback::request() {
  if (status_) return;
  // The answer comes from whichever thread polls next, even after this object has gone.
  const auto keep = [](WGPUMapAsyncStatus given, WGPUStringView, void* place, void*) {
    **std::unique_ptr<std::shared_ptr<Status>>(static_cast<std::shared_ptr<Status>*>(place)) = given;
  };
  auto place = std::make_unique<std::shared_ptr<Status>>(std::make_shared<Status>(kUnanswered));
  status_ = *place;
  context_.wgpu().wgpuBufferMapAsync(handle(), WGPUMapMode_Read, 0, static_cast<size_t>(bytes_),
                                     {.mode = kAtOnce, .callback = keep, .userdata1 = place.release()});
}

bool Readback::is_answered() const { return *status_ != kUnanswered; }

const std::byte* Readback::content() const {
  if (*status_ != WGPUMapAsyncStatus_Success) return nullptr;
  return static_cast<const std::byte*>(
      context_.wgpu().wgpuBufferGetConstMappedRange(handle(), 0, static_cast<size_t>(bytes_)));
}

const std::byte* Readback::wait_for_content() {
  context_.checked("read a result", [&] { request(); });
  while (!is_answered() && !context_.is_lost()) context_.poll(true);
  const std::byte* bytes = content();
  if (bytes == nullptr) fail(Fault::kDevice, "the device gave no result, and may be lost");
  return bytes;
}

void Readback::close() {
  const std::shared_ptr<Status> status = std::move(status_);
  if (status && (*status == kUnanswered || *status == WGPUMapAsyncStatus_Success))
    context_.wgpu().wgpuBufferUnmap(handle());
}

}  // namespace mf::webgpu

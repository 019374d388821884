#include "webgpu/buffer.h"

#include "base/arithmetic.h"

namespace mf::webgpu {
namespace {

constexpr size_t kWord = 4;
// Bounds the staging memory of one transfer.
constexpr size_t kPieceBytes = 16 << 20;

}  // namespace

// The widest element that a kernel binds is four words.
DeviceBuffer::DeviceBuffer(std::shared_ptr<Context> context, size_t bytes)
    : context_(std::move(context)),
      size_(bytes),
      buffer_(context_->create_buffer(
          round_up(std::max<size_t>(bytes, 1), 4 * kWord),
          WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst)) {}

void DeviceBuffer::write(size_t offset, std::span<const std::byte> source) {
  while (!source.empty()) {
    const size_t skipped = offset % kWord;
    size_t bytes = std::min(source.size() / kWord * kWord, kPieceBytes);
    std::span<const std::byte> words = source.first(bytes);
    std::array<std::byte, kWord> word{};
    if (skipped != 0 || bytes == 0) {
      bytes = std::min(kWord - skipped, source.size());
      read(offset - skipped, word);
      std::copy_n(source.begin(), bytes, word.begin() + skipped);
      words = word;
    }
    context_->checked("write a buffer", [&] {
      api().wgpuQueueWriteBuffer(context_->queue(), handle(), offset - skipped, words.data(), words.size());
      api().wgpuQueueSubmit(context_->queue(), 0, nullptr);
    });
    api().wgpuDevicePoll(context_->device(), bytes == kPieceBytes ? 1 : 0, nullptr);
    offset += bytes;
    source = source.subspan(bytes);
  }
}

void DeviceBuffer::read(size_t offset, std::span<std::byte> destination) const {
  const size_t room = std::min(round_up(destination.size(), kWord) + kWord, kPieceBytes);
  const Owned<WGPUBuffer> staging =
      context_->create_buffer(room, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
  while (!destination.empty()) {
    const size_t skipped = offset % kWord;
    const size_t bytes = std::min(destination.size(), room - skipped);
    const size_t copied = round_up(skipped + bytes, kWord);
    context_->submit("read a buffer", [&](WGPUCommandEncoder encoder) {
      api().wgpuCommandEncoderCopyBufferToBuffer(encoder, handle(), offset - skipped, staging.get(), 0,
                                                 copied);
    });
    context_->read_mapped(staging.get(), copied, [&](const std::byte* mapped) {
      std::copy_n(mapped + skipped, bytes, destination.begin());
    });
    offset += bytes;
    destination = destination.subspan(bytes);
  }
}

void DeviceBuffer::copy_from(const Buffer& source, size_t source_offset, size_t bytes) {
  const size_t direct = source_offset % kWord == 0 ? bytes / kWord * kWord : 0;
  context_->submit("copy a buffer", [&](WGPUCommandEncoder encoder) {
    if (direct == 0) return;
    api().wgpuCommandEncoderCopyBufferToBuffer(encoder, static_cast<const DeviceBuffer&>(source).handle(),
                                               source_offset, handle(), 0, direct);
  });
  if (direct == bytes) return;
  std::vector<std::byte> rest(bytes - direct);
  source.read(source_offset + direct, rest);
  write(direct, rest);
}

}  // namespace mf::webgpu

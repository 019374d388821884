#include "webgpu/buffer.h"

#include "base/arithmetic.h"
#include "webgpu/readback.h"

namespace mf::webgpu {
namespace {

constexpr size_t kWord = 4;

}  // namespace

void read_buffer(Context& context, WGPUBuffer buffer, uint64_t offset, std::span<std::byte> destination) {
  const size_t room = std::min(round_up(destination.size(), kWord) + kWord, kPieceBytes);
  Account account(context.ledger(), false);
  Readback staging(context, account, room);
  while (!destination.empty()) {
    const size_t skipped = offset % kWord;
    const size_t bytes = std::min(destination.size(), room - skipped);
    context.submit("read a buffer", [&](WGPUCommandEncoder encoder) {
      context.wgpu().wgpuCommandEncoderCopyBufferToBuffer(encoder, buffer, offset - skipped, staging.handle(),
                                                          0, round_up(skipped + bytes, kWord));
    });
    std::copy_n(staging.wait_for_content() + skipped, bytes, destination.begin());
    staging.close();
    offset += bytes;
    destination = destination.subspan(bytes);
  }
}

DeviceBuffer::DeviceBuffer(std::shared_ptr<Context> context, size_t bytes)
    : context_(std::move(context)),
      account_(context_->ledger(), false),
      size_(bytes),
      buffer_(context_->create_storage(account_, bytes)) {}

void DeviceBuffer::write(size_t offset, std::span<const std::byte> source) {
  context_->require_blocking();
  while (!source.empty()) {
    const size_t skipped = offset % kWord;
    size_t bytes = source.size() / kWord * kWord;
    std::span<const std::byte> words = source.first(bytes);
    std::array<std::byte, kWord> word{};
    if (skipped != 0 || bytes == 0) {
      bytes = std::min(kWord - skipped, source.size());
      read(offset - skipped, word);
      std::copy_n(source.begin(), bytes, &word[skipped]);
      words = word;
    }
    context_->write(handle(), offset - skipped, words);
    offset += bytes;
    source = source.subspan(bytes);
  }
}

void DeviceBuffer::read(size_t offset, std::span<std::byte> destination) const {
  read_buffer(*context_, handle(), offset, destination);
}

void DeviceBuffer::copy_from(const Buffer& source, size_t source_offset, size_t bytes) {
  const size_t direct = source_offset % kWord == 0 ? bytes / kWord * kWord : 0;
  context_->submit("copy a buffer", [&](WGPUCommandEncoder encoder) {
    if (direct == 0) return;
    context_->wgpu().wgpuCommandEncoderCopyBufferToBuffer(
        encoder, static_cast<const DeviceBuffer&>(source).handle(), source_offset, handle(), 0, direct);
  });
  if (direct == bytes) return;
  std::vector<std::byte> rest(bytes - direct);
  source.read(source_offset + direct, rest);
  write(direct, rest);
}

}  // namespace mf::webgpu

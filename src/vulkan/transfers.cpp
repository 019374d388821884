#include "vulkan/transfers.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace mf::vulkan {
namespace {

// Holds the longest row of an image, 1 MiB, and takes several times longer to fill than to submit.
constexpr uint64_t kStagingBytes = 4 << 20;

}  // namespace

Transfers::Lane::Lane(const std::shared_ptr<const Context>& context)
    : staging(context, kStagingBytes, Memory::Location::kHost), commands(context) {}

Transfers::Lane& Transfers::lane(uint64_t turn) {
  context_->require_queue();
  std::optional<Lane>& chosen = lanes_.at(turn % lanes_.size());
  if (!chosen) chosen.emplace(context_);
  chosen->commands.wait();
  return *chosen;
}

void Transfers::upload(const Memory& target, uint64_t offset, uint64_t bytes, uint64_t unit,
                       const Piece& fill) {
  const std::scoped_lock lock(mutex_);
  const uint64_t piece = kStagingBytes / unit * unit;
  const uint64_t count = ceil_div(bytes, piece);
  // Any allocation comes first, so that no failure leaves a copy in flight.
  if (count > 1) lane(1);
  for (uint64_t turn = 0; turn < count; ++turn) {
    Lane& current = lane(turn);
    const uint64_t size = std::min(piece, bytes - turn * piece);
    fill(turn * piece, {current.staging.mapped(), size});
    current.commands.begin();
    current.commands.copy(current.staging.handle(), 0, target.handle(), offset + turn * piece, size);
    current.commands.submit();
  }
  for (uint64_t turn = 0; turn < std::min<uint64_t>(count, lanes_.size()); ++turn) lane(turn);
}

void Transfers::download(const Memory& source, uint64_t offset, uint64_t bytes, uint64_t unit,
                         const Piece& take) {
  const std::scoped_lock lock(mutex_);
  const uint64_t piece = kStagingBytes / unit * unit;
  const uint64_t count = ceil_div(bytes, piece);
  auto size_at = [&](uint64_t turn) { return std::min(piece, bytes - turn * piece); };
  if (count > 1) lane(1);
  for (uint64_t turn = 0; turn <= count; ++turn) {
    if (turn < count) {
      Lane& current = lane(turn);
      current.commands.begin();
      current.commands.copy(source.handle(), offset + turn * piece, current.staging.handle(), 0,
                            size_at(turn));
      current.commands.submit();
    }
    if (turn > 0) take((turn - 1) * piece, {lane(turn - 1).staging.mapped(), size_at(turn - 1)});
  }
}

void Transfers::upload(const Memory& target, uint64_t offset, std::span<const std::byte> bytes) {
  upload(target, offset, bytes.size(), 1, [&](uint64_t done, std::span<std::byte> staged) {
    std::memcpy(staged.data(), &bytes[done], staged.size());
  });
}

void Transfers::download(const Memory& source, uint64_t offset, std::span<std::byte> bytes) {
  download(source, offset, bytes.size(), 1, [&](uint64_t done, std::span<std::byte> staged) {
    std::memcpy(&bytes[done], staged.data(), staged.size());
  });
}

void Transfers::copy(const Memory& source, uint64_t offset, const Memory& target, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Commands& commands = lane(0).commands;
  commands.begin();
  commands.copy(source.handle(), offset, target.handle(), 0, bytes);
  commands.submit();
  commands.wait();
}

}  // namespace mf::vulkan

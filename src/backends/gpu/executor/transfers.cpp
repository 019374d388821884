#include "backends/gpu/executor/transfers.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/machine.h"

namespace mf::gpu {
namespace {

// Holds the longest row of an image, 1 MiB, and takes several times longer to fill than to submit.
constexpr uint64_t kStagingBytes = 4 << 20;
// One core copies 2 to 10 GB a second, and the bus carries 25 to 50. More than this only share the memory's
// bandwidth.
constexpr int kMostThreads = 12;
// Copying this takes far longer than claiming it, and the staging holds several for each thread.
constexpr uint64_t kPieceBytes = 64 << 10;
// Less is copied before a sleeping thread has woken.
constexpr uint64_t kLeastSharedBytes = 1 << 20;

}  // namespace

Transfers::Transfers(Hal& hal, const DeviceOptions& options)
    : hal_(hal),
      resources_(hal.tracker(), true),
      alignment_(hal.traits().copy_alignment),
      threads_(options.threads),
      host_loop_(options.parallel_for) {}

Transfers::Session::~Session() {
  for (const std::unique_ptr<CommandBuffer>& lane : transfers_.lanes_) {
    if (lane) lane->drain();
  }
}

CommandBuffer& Transfers::lane(uint64_t turn) {
  std::unique_ptr<CommandBuffer>& chosen = lanes_.at(turn % lanes_.size());
  if (!chosen) chosen = hal_.create_command_buffer(resources_, kStagingBytes, 0);
  chosen->wait();
  return *chosen;
}

uint64_t Transfers::load_of(uint64_t unit) const {
  const uint64_t granule = std::lcm(unit, alignment_);
  return kStagingBytes / granule * granule;
}

void Transfers::share_out(uint64_t done, std::span<std::byte> staged, uint64_t unit, const Piece& handle) {
  if (!kHasThreads || !pool_ || staged.size() < kLeastSharedBytes) return handle(done, staged);
  const uint64_t piece = round_up(kPieceBytes, unit);
  const auto work = [&](uint64_t index) {
    const uint64_t at = index * piece;
    handle(done + at, staged.subspan(at, std::min<uint64_t>(piece, staged.size() - at)));
  };
  pool_->for_each(ceil_div<uint64_t>(staged.size(), piece),
                  std::cref(work));  // By reference, which allocates nothing.
}

// Any allocation comes first, so that running out of memory leaves nothing half copied.
void Transfers::prepare(uint64_t turns) {
  if (turns < 2) return;
  lane(1);
  if (kHasThreads && !pool_)
    pool_.emplace(std::min(threads_ > 0 ? threads_ : usable_cores(), kMostThreads), host_loop_);
}

void Transfers::upload(const BufferView& target, uint64_t bytes, uint64_t unit, const Piece& fill) {
  const Session session(*this);
  const uint64_t load = load_of(unit);
  const uint64_t count = ceil_div(bytes, load);
  prepare(count);
  for (uint64_t turn = 0; turn < count; ++turn) {
    CommandBuffer& commands = lane(turn);
    const uint64_t size = std::min(load, bytes - turn * load);
    share_out(turn * load, {commands.staging(), static_cast<size_t>(size)}, unit, fill);
    commands.submit_upload(target.part(turn * load, round_up(size, alignment_)));
  }
  for (uint64_t turn = 0; turn < std::min<uint64_t>(count, lanes_.size()); ++turn) lane(turn);
}

void Transfers::download(const BufferView& source, uint64_t bytes, uint64_t unit, const Piece& take) {
  const Session session(*this);
  const uint64_t load = load_of(unit);
  const uint64_t count = ceil_div(bytes, load);
  auto size_at = [&](uint64_t turn) { return static_cast<size_t>(std::min(load, bytes - turn * load)); };
  uint64_t ahead = 1;  // Loads that are on their way while one is taken.
  try {
    prepare(count);
  } catch (const Error& error) {
    // What only the device has must get off it even when it is full, so one lane has to do.
    if (error.fault() != Fault::kOutOfMemory) throw;
    ahead = 0;
  }
  for (uint64_t turn = 0; turn < count + ahead; ++turn) {
    if (turn < count) {
      CommandBuffer& commands = lane(turn * ahead);
      commands.submit("read a buffer", [&](Encoder& encoder) {
        encoder.copy(source.part(turn * load, round_up<uint64_t>(size_at(turn), alignment_)),
                     commands.readback().view());
      });
    }
    if (turn < ahead) continue;
    const uint64_t arrived = turn - ahead;
    share_out(arrived * load, {lane(arrived * ahead).readback().bytes(), size_at(arrived)}, unit, take);
  }
}

void Transfers::upload(const BufferView& target, std::span<const std::byte> bytes, std::byte* mirror) {
  upload(target, bytes.size(), 1, [&](uint64_t done, std::span<std::byte> staged) {
    std::memcpy(staged.data(), &bytes[done], staged.size());
    if (mirror != nullptr) std::memcpy(mirror + done, &bytes[done], staged.size());
  });
}

void Transfers::download(const BufferView& source, std::span<std::byte> bytes, uint64_t skipped) {
  if (bytes.empty()) return;
  download(source, skipped + bytes.size(), 1, [&](uint64_t done, std::span<std::byte> staged) {
    const uint64_t from = done == 0 ? skipped : 0;
    std::memcpy(&bytes[done + from - skipped], &staged[from], staged.size() - from);
  });
}

void Transfers::upload_image(const BufferView& target, const Image& image) {
  const uint64_t row = image.pixel_bytes() * image.extent.width;
  upload(target, row * image.extent.height, row, [&](uint64_t done, std::span<std::byte> staged) {
    gather_rows(image, static_cast<int>(done / row), staged);
  });
}

bool Transfers::download_image(const BufferView& source, const Image& image, int channels, bool can_undo) {
  const uint64_t row = image.pixel_bytes() * image.extent.width;
  const uint64_t bytes = row * image.extent.height;
  // Nothing can fail once the last load has arrived, so the rows that it replaces need no saving.
  const uint64_t load = load_of(row);
  const uint64_t at_risk = can_undo ? (bytes - 1) / load * load : 0;
  const std::scoped_lock lock(undo_mutex_);
  if (overwritten_.size() < at_risk) overwritten_.resize(at_risk);
  const std::span<std::byte> overwritten = overwritten_;
  std::atomic<uint64_t> saved = 0;
  std::atomic<bool> is_saturated = false;
  try {
    download(source, bytes, row, [&](uint64_t done, std::span<std::byte> staged) {
      const auto first_row = static_cast<int>(done / row);
      if (done < at_risk) {
        gather_rows(image, first_row, overwritten.subspan(done, staged.size()));
        saved += staged.size();
      }
      scatter_rows(image, first_row, staged, channels);
      if (image.type == ElementType::kFloat16 && has_largest_half(staged)) is_saturated = true;
    });
  } catch (...) {
    scatter_rows(image, 0, overwritten.first(saved), channels);
    throw;
  }
  return is_saturated;
}

void Transfers::copy(const BufferView& source, const BufferView& target) {
  const Session session(*this);
  CommandBuffer& commands = lane(0);
  commands.submit("copy a buffer", [&](Encoder& encoder) { encoder.copy(source, target); });
  commands.wait();
}

}  // namespace mf::gpu

#include "api/fallback/mirrored_buffer.h"

#include <algorithm>
#include <tuple>

#include "runtime/image_overlap.h"

namespace mf::api {
namespace {

bool meet(const Footprint& a, const Footprint& b) {
  return std::max(a.begin, b.begin) < std::min(a.end, b.end) &&
         (!a.pixels || !b.pixels || overlaps(*a.pixels, *b.pixels));
}

auto layout_of(const Image& image) {
  return std::tuple(image.offset, image.extent, image.pixel_bytes(), image.pixel_stride, image.row_stride);
}

// The gaps between pixels stay as they are, since a job on the CPU may have written them.
void fetch(const Buffer& gpu, const Footprint& footprint, std::byte* mirror) {
  const auto& [begin, end, pixels] = footprint;
  if (!pixels) return gpu.read(begin, {mirror + begin, end - begin});
  std::vector<std::byte> bytes(end - begin);
  gpu.read(begin, bytes);
  for (int y = 0; y < pixels->extent.height; ++y) {
    for (int x = 0; x < pixels->extent.width; ++x) {
      const auto start =
          static_cast<size_t>(pixels->offset + y * pixels->row_stride + x * pixels->pixel_stride);
      const size_t first = std::max(start, begin);
      const size_t last = std::min(start + static_cast<size_t>(pixels->pixel_bytes()), end);
      if (first < last) std::copy_n(&bytes[first - begin], last - first, mirror + first);
    }
  }
}

}  // namespace

Footprint Footprint::of(Image image) {
  image.buffer = nullptr;
  Footprint footprint{static_cast<size_t>(image.first_byte()), static_cast<size_t>(image.end_byte())};
  if (image.end_byte() - image.first_byte() != image.extent.area() * image.pixel_bytes())
    footprint.pixels = image;
  return footprint;
}

// The mirror is not cleared, so pages that the host never writes take no memory.
MirroredBuffer::MirroredBuffer(std::shared_ptr<Fallback> fallback, size_t bytes)
    : fallback_(std::move(fallback)),
      size_(bytes),
      mirror_(std::make_unique_for_overwrite<std::byte[]>(bytes)) {
  if (fallback_->is_given_up()) return;
  try {
    gpu_ = fallback_->gpu()->create_buffer(bytes);
  } catch (const Error& error) {
    if (!may_be_the_gpus_fault(error)) throw;
  }
}

bool MirroredBuffer::unless_lost(const std::function<void()>& transfer) const {
  try {
    transfer();
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    fallback_->note_loss(error);
    return false;
  }
}

void MirroredBuffer::write(size_t offset, std::span<const std::byte> source) {
  {
    const std::scoped_lock lock(mutex_);
    forget_results({offset, offset + source.size()});
  }
  std::byte* const mirror = mirror_.get() + offset;
  try {
    const std::shared_ptr<Buffer> gpu = on_gpu();
    if (gpu && unless_lost([&] { gpu->write_mirrored(offset, source, mirror); })) return;
  } catch (const Error& error) {
    if (!may_be_the_gpus_fault(error)) throw;
    const std::scoped_lock lock(mutex_);
    gpu_ = nullptr;
  }
  std::ranges::copy(source, mirror);
}

void MirroredBuffer::read(size_t offset, std::span<std::byte> destination) const {
  const Footprint wanted{offset, offset + destination.size()};
  std::unique_lock lock(mutex_);
  const bool is_out_of_date = has_result_in(wanted);
  lock.unlock();
  if (is_out_of_date) {
    const std::shared_ptr<Buffer> gpu = on_gpu();
    if (gpu && unless_lost([&] { gpu->read(offset, destination); })) return;
    leave_gpu(wanted);
  }
  std::copy_n(mirror_.get() + offset, destination.size(), destination.data());
}

void MirroredBuffer::copy_from(const Buffer& source, size_t source_offset, size_t bytes) {
  std::vector<std::byte> content(bytes);
  source.read(source_offset, content);
  write(0, content);
}

std::shared_ptr<Buffer> MirroredBuffer::on_gpu() const {
  const std::scoped_lock lock(mutex_);
  return fallback_->is_lost() ? nullptr : gpu_;
}

std::byte* MirroredBuffer::leave_gpu(const Footprint& needed) const {
  unless_lost([&] {
    const std::scoped_lock lock(mutex_);
    gpu_ = nullptr;
    fetch_results(0);
  });
  const std::scoped_lock lock(mutex_);
  if (has_result_in(needed))
    fail(Fault::kDevice, "the GPU was lost with an earlier job's output in this buffer; run that job again");
  return mirror_.get();
}

void MirroredBuffer::note_result(const Footprint& written, const std::shared_ptr<Buffer>& gpu) {
  // Bounds the list for a host whose outputs keep moving.
  constexpr size_t kMostResults = 1024;
  unless_lost([&] {
    const std::scoped_lock lock(mutex_);
    forget_results(written);
    if (gpu) results_.push_back({written, gpu});
    fetch_results(kMostResults);
  });
}

bool MirroredBuffer::has_result_in(const Footprint& footprint) const {
  return std::ranges::any_of(results_,
                             [&](const Result& result) { return meet(result.footprint, footprint); });
}

void MirroredBuffer::forget_results(const Footprint& overwritten) {
  if (overwritten.pixels) {
    std::erase_if(results_, [&](const Result& result) {
      return result.footprint.pixels && layout_of(*result.footprint.pixels) == layout_of(*overwritten.pixels);
    });
    return;
  }
  std::vector<Result> kept;
  for (const auto& [footprint, gpu] : results_) {
    const auto& [begin, end, pixels] = footprint;
    if (begin < overwritten.begin) kept.push_back({{begin, std::min(end, overwritten.begin), pixels}, gpu});
    if (end > overwritten.end) kept.push_back({{std::max(begin, overwritten.end), end, pixels}, gpu});
  }
  results_ = std::move(kept);
}

void MirroredBuffer::fetch_results(size_t most_left) const {
  while (results_.size() > most_left && !fallback_->is_lost()) {
    fetch(*results_.front().gpu, results_.front().footprint, mirror_.get());
    results_.erase(results_.begin());
  }
}

}  // namespace mf::api

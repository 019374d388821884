#include "api/fallback/pending_results.h"

#include <algorithm>
#include <tuple>

#include "api/fallback/fallback.h"
#include "runtime/image_overlap.h"

namespace mf::api {
namespace {

// Bounds the list for a host whose outputs keep moving.
constexpr size_t kMostPendingJobs = 256;

auto layout_of(const Image& image) {
  return std::tuple(image.offset, image.extent, image.pixel_bytes(), image.pixel_stride, image.row_stride);
}

bool covers(const Footprint& outer, const Footprint& inner) {
  if (!outer.pixels) return outer.begin <= inner.begin && inner.end <= outer.end;
  return inner.pixels && layout_of(*inner.pixels) == layout_of(*outer.pixels);
}

bool replace_all(std::span<const Range> written, const BufferJob& job) {
  return std::ranges::all_of(job.outputs, [&](const Range& output) {
    return std::ranges::any_of(written, [&](const Range& range) {
      return range.mirror == output.mirror && covers(range.footprint, output.footprint);
    });
  });
}

// Whether writing there would spoil a result that is still wanted afterwards, or what it is made from.
bool disturb(std::span<const Range> written, const BufferJob& job) {
  return !replace_all(written, job) && (meet(written, job.inputs) || meet(written, job.outputs));
}

// Such a job is settled at once, or the next change to its inputs would download its results a second time. A
// look at a few pixels does not count.
bool is_being_read(const BufferJob& job) {
  size_t bytes = 0;
  for (const Range& output : job.outputs) bytes += output.footprint.size();
  return job.bytes_read >= bytes / 8;
}

// `staged` has the bytes from the footprint's beginning on.
void copy_footprint(std::span<std::byte> staged, const Footprint& footprint, std::byte* mirror) {
  if (!footprint.pixels) {
    std::ranges::copy(staged, mirror + footprint.begin);
    return;
  }
  Image from = *footprint.pixels;
  from.host = staged.data();
  from.offset -= static_cast<int64_t>(footprint.begin);
  Image to = *footprint.pixels;
  to.host = mirror;
  std::vector<std::byte> row(to.pixel_bytes() * to.extent.width);
  for (int y = 0; y < to.extent.height; ++y) {
    gather_rows(from, y, row);
    scatter_rows(to, y, row, to.channels);
  }
}

// Calls visit(part) for each unbroken part of the footprint that lies within `marks`.
template <class Visit>
void for_each_part(std::span<uint8_t> marks, const Footprint& footprint, const Visit& visit) {
  const auto visit_within = [&](size_t begin, size_t bytes) {
    if (begin < marks.size()) visit(marks.subspan(begin, std::min(bytes, marks.size() - begin)));
  };
  if (marks.empty()) return;
  if (!footprint.pixels) return visit_within(footprint.begin, footprint.size());
  const Image& image = *footprint.pixels;
  for (int y = 0; y < image.extent.height; ++y) {
    for (int x = 0; x < image.extent.width; ++x)
      visit_within(image.offset + y * image.row_stride + x * image.pixel_stride, image.pixel_bytes());
  }
}

bool has_mark(std::span<const uint8_t> marks) { return std::ranges::find(marks, 1) != marks.end(); }

void mark_lost(const Range& range) {
  std::vector<uint8_t>& lost = range.mirror->lost;
  lost.resize(std::max(lost.size(), range.footprint.end));
  for_each_part(lost, range.footprint, [](std::span<uint8_t> part) { std::ranges::fill(part, 1); });
}

void mark_written(const Range& range) {
  std::vector<uint8_t>& lost = range.mirror->lost;
  for_each_part(lost, range.footprint, [](std::span<uint8_t> part) { std::ranges::fill(part, 0); });
  if (!has_mark(lost)) lost = std::vector<uint8_t>();
}

bool has_lost_bytes(const Range& range) {
  bool has_any = false;
  for_each_part(range.mirror->lost, range.footprint, [&](auto part) { has_any = has_any || has_mark(part); });
  return has_any;
}

[[noreturn]] void report_lost_bytes() {
  fail(Fault::kDevice,
       "a result in the buffer was lost with the GPU, and so were the earlier frames that it was made from");
}

}  // namespace

Footprint Footprint::of(Image image) {
  image.buffer = nullptr;
  Footprint footprint{static_cast<size_t>(image.first_byte()), static_cast<size_t>(image.end_byte())};
  if (image.end_byte() - image.first_byte() != image.extent.area() * image.pixel_bytes())
    footprint.pixels = image;
  return footprint;
}

bool meet(std::span<const Range> some, std::span<const Range> others) {
  return std::ranges::any_of(some, [&](const Range& one) {
    return std::ranges::any_of(others, [&](const Range& other) {
      const Footprint& a = one.footprint;
      const Footprint& b = other.footprint;
      return one.mirror == other.mirror && std::max(a.begin, b.begin) < std::min(a.end, b.end) &&
             (!a.pixels || !b.pixels || overlaps(*a.pixels, *b.pixels));
    });
  });
}

// The host's warning function is called without the lock.
void PendingResults::locked(const std::function<void()>& work) {
  try {
    const std::scoped_lock lock(mutex_);
    return work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    fallback_.note_loss(error);
  }
  const std::scoped_lock lock(mutex_);
  work();
}

std::shared_ptr<Buffer> PendingResults::on_gpu(const Mirror& mirror) const {
  return fallback_.is_lost() ? nullptr : mirror.gpu;
}

void PendingResults::fetch(const BufferJob& job) {
  // Otherwise the mirror may be ahead in the gaps, or hold an input that half a fetch must not replace.
  const auto is_direct = [](const Mirror& mirror) { return mirror.gpu && !mirror.has_jobs_in_place; };
  size_t used = 0;
  for (const auto& [mirror, footprint, gpu] : job.outputs) {
    if (!gpu) continue;
    if (fallback_.is_lost()) fail(Fault::kDevice, "the device was lost");
    if (is_direct(*mirror)) {
      gpu->read(footprint.begin, {mirror->bytes.get() + footprint.begin, footprint.size()});
      continue;
    }
    if (staged_.size() < used + footprint.size()) staged_.resize(used + footprint.size());
    gpu->read(footprint.begin, std::span(staged_).subspan(used, footprint.size()));
    used += footprint.size();
  }
  used = 0;
  for (const auto& [mirror, footprint, gpu] : job.outputs) {
    if (!gpu || is_direct(*mirror)) continue;
    copy_footprint(std::span(staged_).subspan(used, footprint.size()), footprint, mirror->bytes.get());
    used += footprint.size();
  }
}

void PendingResults::settle(const BufferJob& job) {
  try {
    if (!fallback_.is_lost()) return fetch(job);
  } catch (const Error& error) {
    if (error.fault() != Fault::kOutOfMemory || !job.redo) throw;
  }
  if (job.redo) return job.redo(fallback_.cpu());
  for (const Range& output : job.outputs) {
    if (output.gpu) mark_lost(output);
  }
}

void PendingResults::settle_if(const std::function<bool(const BufferJob&)>& is_wanted) {
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    if (!is_wanted(*job)) {
      ++job;
      continue;
    }
    settle(*job);
    job = jobs_.erase(job);
  }
}

void PendingResults::leave_gpu(const std::shared_ptr<Mirror>& mirror) {
  settle_if(
      [&](const BufferJob& job) { return std::ranges::count(job.outputs, mirror, &Range::mirror) > 0; });
  mirror->gpu = nullptr;
}

void PendingResults::write(const std::shared_ptr<Mirror>& mirror, size_t offset,
                           std::span<const std::byte> source) {
  const Range written[] = {{mirror, {offset, offset + source.size()}}};
  std::byte* const bytes = mirror->bytes.get() + offset;
  bool is_written = false;
  locked([&] {
    settle_if([&](const BufferJob& job) { return disturb(written, job); });
    jobs_.remove_if([&](const BufferJob& job) { return replace_all(written, job); });
    mark_written(written[0]);
    const std::shared_ptr<Buffer> gpu = on_gpu(*mirror);
    if (!gpu) return;
    try {
      gpu->write_mirrored(offset, source, bytes);
      is_written = true;
    } catch (const Error& error) {
      if (!may_be_the_gpus_fault(error) || error.fault() == Fault::kDevice) throw;
      leave_gpu(mirror);
    }
  });
  if (!is_written) std::ranges::copy(source, bytes);
}

void PendingResults::read(const std::shared_ptr<Mirror>& mirror, size_t offset,
                          std::span<std::byte> destination) {
  const Range wanted[] = {{mirror, {offset, offset + destination.size()}}};
  const auto has_wanted = [&](const BufferJob& job) { return meet(wanted, job.outputs); };
  bool is_read = false;
  bool is_lost = false;
  locked([&] {
    for (BufferJob& job : jobs_) job.bytes_read += has_wanted(job) ? destination.size() : 0;
    settle_if([&](const BufferJob& job) { return has_wanted(job) && is_being_read(job); });
    const std::shared_ptr<Buffer> gpu = on_gpu(*mirror);
    try {
      if (gpu && std::ranges::any_of(jobs_, has_wanted)) {
        gpu->read(offset, destination);
        is_read = true;
      }
    } catch (const Error& error) {
      if (error.fault() != Fault::kOutOfMemory) throw;
    }
    if (!is_read) settle_if(has_wanted);
    is_lost = has_lost_bytes(wanted[0]);
  });
  if (is_lost) report_lost_bytes();
  if (!is_read) std::copy_n(mirror->bytes.get() + offset, destination.size(), destination.data());
}

void PendingResults::release(Mirror& mirror) noexcept {
  const std::scoped_lock lock(mutex_);
  mirror.gpu = nullptr;
  for (BufferJob& job : jobs_) {
    for (Range& output : job.outputs) {
      if (output.mirror.get() == &mirror) output.gpu = nullptr;
    }
  }
  jobs_.remove_if([](const BufferJob& job) {
    return std::ranges::none_of(job.outputs, [](const Range& output) { return output.gpu != nullptr; });
  });
}

std::shared_ptr<Buffer> PendingResults::reach(const std::shared_ptr<Mirror>& mirror, bool wants_gpu) {
  std::shared_ptr<Buffer> gpu;
  locked([&] {
    gpu = wants_gpu ? on_gpu(*mirror) : nullptr;
    if (!gpu) leave_gpu(mirror);
  });
  return gpu;
}

// A job whose results are all about to be replaced stays until they have been.
void PendingResults::prepare(const BufferJob& job, bool fills_outputs) {
  if (job.inputs.empty() && job.outputs.empty()) return;
  bool is_lost = false;
  locked([&] {
    settle_if([&](const BufferJob& earlier) {
      return meet(job.inputs, earlier.outputs) || disturb(job.outputs, earlier) ||
             (!fills_outputs && meet(job.outputs, earlier.outputs));
    });
    size_t count = jobs_.size();
    settle_if([&](const BufferJob& /*oldest*/) { return count-- >= kMostPendingJobs; });
    is_lost = std::ranges::any_of(job.inputs, has_lost_bytes);
    if (!meet(job.inputs, job.outputs)) return;
    for (const Range& output : job.outputs) output.mirror->has_jobs_in_place = true;
  });
  if (is_lost) report_lost_bytes();
}

void PendingResults::add(BufferJob job) {
  if (job.outputs.empty()) return;
  const std::scoped_lock lock(mutex_);
  jobs_.remove_if([&](const BufferJob& earlier) { return replace_all(job.outputs, earlier); });
  std::ranges::for_each(job.outputs, mark_written);
  if (!job.stays_on_gpu) return fetch(job);
  if (!job.redo) job.inputs.clear();
  // An input that the host releases must not keep its memory on the GPU.
  for (Range& input : job.inputs) input.gpu = nullptr;
  jobs_.push_back(std::move(job));
}

}  // namespace mf::api

#include "backends/gpu/executor/frames_in_flight.h"

#include <cstring>
#include <numeric>

namespace mf::gpu {
namespace {

// The start of what PlanEncoder::copy_results writes.
struct FirstResults {
  uint32_t repaired_pixels;
  float first_dense_output;
};

}  // namespace

FramesInFlight::FramesInFlight(const Services& services, ResourceGroup& resources)
    : hal_(*services.hal),
      resources_(resources),
      clock_(services.frames->clock()),
      entries_(services.frames->limits().recordings) {}

std::span<FramesInFlight::Results> FramesInFlight::reserve(size_t laps) {
  const std::scoped_lock lock(mutex_);
  const size_t room = reserved_.empty() ? 0 : reserved_.back()[0].lap_seconds.size();
  if (laps <= room) return reserved_.back();
  // Doubling keeps all that were ever reserved within twice the last.
  laps = std::max(laps, 2 * room);
  std::vector<Results> all(entries_.size());
  for (Results& results : all) {
    results.readback = hal_.create_readback(resources_, sizeof(FirstResults), laps);
    results.lap_steps.reserve(laps);
    results.lap_seconds.resize(laps);
  }
  return reserved_.emplace_back(std::move(all));
}

size_t FramesInFlight::next() const {
  if (clock_.current == clock_.finished)
    fail(Fault::kInvalidArgument, "no frame is open; call mf_device_begin_frame first");
  const size_t index = recorded_ % entries_.size();
  if (const uint64_t oldest = entries_[index].outcome.frame; oldest > clock_.finished) {
    fail(Fault::kBusy, entries_.size(), " recordings are in unfinished frames, the oldest in frame ", oldest,
         "; report finished frames, or raise max_recordings_in_flight");
  }
  return index;
}

uint64_t FramesInFlight::add(Results& results, const Outcome& outcome) {
  if (recorded_ - read_ == entries_.size()) ++read_;
  entry(recorded_).results = &results;
  entry(recorded_).outcome = outcome;
  return ++recorded_;
}

const Outcome* FramesInFlight::next_outcome() {
  // WebGPU answers later, so all that have finished are asked at once.
  uint64_t answered = read_;
  for (uint64_t i = read_; i != recorded_ && entry(i).outcome.frame <= clock_.finished; ++i) {
    if (entry(i).results->readback->poll() != Readback::Status::kUnanswered && answered == i) ++answered;
  }
  while (read_ != answered) {
    Entry& found = entry(read_++);
    Results& results = *found.results;
    if (results.readback->poll() != Readback::Status::kWritten) continue;
    found.serial_that_ran = read_;
    Outcome& outcome = found.outcome;
    const std::span laps = std::span(results.lap_seconds).first(results.lap_steps.size());
    if (results.readback->read_laps(laps)) {
      outcome.seconds = std::reduce(laps.begin(), laps.end());
      outcome.lap_steps = results.lap_steps;
      outcome.lap_seconds = laps;
    }
    FirstResults first{};
    std::memcpy(&first, results.readback->bytes(), sizeof(first));
    outcome.repaired_pixels = first.repaired_pixels;
    outcome.first_dense_output = first.first_dense_output;
    return &outcome;
  }
  return nullptr;
}

void FramesInFlight::wait_for_unfinished() const noexcept {
  const Entry& last = entries_[(recorded_ + entries_.size() - 1) % entries_.size()];
  if (last.outcome.frame > clock_.finished) last.results->readback->wait_for_host_commands();
}

}  // namespace mf::gpu

#include "backends/gpu/executor/blocking_runs.h"

#include <numeric>

#include "backends/gpu/executor/device_buffer.h"
#include "backends/gpu/executor/staging.h"
#include "base/steady_clock.h"

namespace mf::gpu {

BlockingRuns::BlockingRuns(const Services& services, ResourceGroup& resources, WorkingMemory& memory,
                           PlanEncoder& encoder)
    : services_(services),
      plan_(encoder.plan()),
      memory_(memory),
      encoder_(encoder),
      workspace_(services.workspace, plan_.working_bytes()),
      scheduler_(plan_),
      signatures_(plan_.binding_count) {
  move_into(workspace_.take_turn()->blocks);
  for (const Tile& tile : scheduler_.tiles()) {
    for (const Launch& launch : scheduler_.launches(tile)) total_cost_ += paced_cost(plan_, launch);
  }
  for (Batch& batch : batches_) {
    batch.commands =
        services.hal->create_command_buffer(resources, encoder.result_bytes(), kMostBatchLaunches);
    batch.lap_steps.reserve(kMostBatchLaunches);
  }
}

void BlockingRuns::move_into(Workspace& workspace) {
  if (!memory_.is_in_workspace() || !memory_.move_into(workspace)) return;
  is_repeatable_ = false;
  encoder_.bind_fixed_steps();
}

void BlockingRuns::poison_memory() const {
  constexpr auto kNanByte = std::byte{0xFF};  // As floats and as halves.
  for (const BufferView& buffer : memory_.buffers())
    services_.transfers().upload(buffer, std::vector(buffer.bytes, kNanByte));
}

bool BlockingRuns::note_signatures(std::span<const Binding> staged) {
  bool has_changed = false;
  for (int i = 0; i < plan_.binding_count; ++i) {
    const auto& buffer = staged[i].buffer();
    const Binding& binding = encoder_.job().bindings()[i];
    const Image& image = binding.image;
    const Signature now{buffer ? DeviceBuffer::memory_of(*buffer).serial() : 0,
                        encoder_.job().descriptor(i).buffer.offset,
                        image.offset,
                        image.pixel_stride,
                        image.row_stride,
                        image.channels,
                        image.type,
                        binding.parameter,
                        binding.constants};
    has_changed |= std::exchange(signatures_[i], now) != now;
  }
  return has_changed;
}

RunReport BlockingRuns::run(std::span<const Binding> bindings, const RunControl& control) {
  const WorkspacePool::Turn turn = workspace_.take_turn();
  try {
    return run_in(turn->blocks, bindings, control);
  } catch (const Error& error) {
    // A shared workspace has the size of the largest plan, so smaller tiles for this one would free nothing.
    if (error.fault() == Fault::kOutOfMemory) turn->blocks = {};
    throw;
  }
}

RunReport BlockingRuns::run_in(Workspace& workspace, std::span<const Binding> bindings,
                               const RunControl& control) {
  // Copying host images takes much of a run on a fast GPU, so a job can be cancelled once they are up.
  constexpr double kUploadFraction = 0.2;
  move_into(workspace);
  // Encoding costs 3% of a 1080p frame, so a run like the one before submits the same commands.
  const bool is_plain =
      control.step_seconds.empty() && !control.poison_memory && encoder_.repairs_are_clear();
  const bool may_repeat = std::exchange(is_repeatable_, false) && is_plain && total_cost_ <= pacer_.budget();
  const Staging staging(services_, plan_, bindings, workspace);
  encoder_.job().take(staging.bindings(), {});
  const bool repeats = !note_signatures(staging.bindings()) && may_repeat;
  if (control.poison_memory) {
    encoder_.job().expose_guards(staging.bindings());
    poison_memory();
  }
  submissions_ = 0;
  done_cost_ = device_seconds_ = 0;
  const auto is_on_host = [](const Binding& binding) { return binding.image.host != nullptr; };
  uploaded_fraction_ = std::ranges::any_of(bindings, is_on_host) ? kUploadFraction : 0;
  if (uploaded_fraction_ != 0) report_progress(control);

  Batch* last = batches_.data();
  try {
    if (repeats) {
      last->commands->submit_again();
      note_submitted(*last);
    } else {
      last = &run_batches(control);
    }
    retire(*last, control);
  } catch (const Error& error) {
    abandon();
    // Running out of memory tells the caller that nothing was written, and so that the job can be repeated.
    if (error.fault() == Fault::kOutOfMemory && submissions_ != 0) fail(Fault::kDevice, error.what());
    throw;
  } catch (...) {
    abandon();
    throw;
  }
  is_repeatable_ = is_plain && submissions_ == 1 && services_.hal->traits().resubmits;
  const uint64_t repaired = encoder_.read_results(last->commands->readback().bytes(), bindings);
  return {repaired, device_seconds_, staging.give_back()};
}

BlockingRuns::Batch& BlockingRuns::run_batches(const RunControl& control) {
  services_.hal->checked("bind the job", [&] { encoder_.bind_job(0); });
  const bool profiles = !control.step_seconds.empty();
  Batch* batch = batches_.data();
  Batch* other = &batches_[1];
  pieces_.clear();
  batch->cost = 0;
  const auto add = [&](const Piece& piece, double cost) {
    if (pieces_.size() == kMostBatchLaunches || (!pieces_.empty() && batch->cost + cost > pacer_.budget())) {
      submit(*batch, submissions_ == 0, false, profiles);
      std::swap(batch, other);
      retire(*batch, control);
      batch->cost = 0;
    }
    pieces_.push_back(piece);
    batch->cost += cost;
  };
  // A launch that is too long for one submission is cut into bands of rows, or else into ranges of
  // workgroups.
  const auto add_band = [&](const Launch& band, double cost) {
    if (!pacer_.is_dangerous(cost)) return add({band}, cost);
    const Pipeline& pipeline = encoder_.pipeline_for_ranges(band.step);
    for_each_range(workgroups(plan_, encoder_.program(), band), cost, pacer_,
                   [&](const GroupRange& range, double share) { add({band, &pipeline, range}, share); });
  };
  for (const Tile& tile : scheduler_.tiles()) {
    for (const Launch& launch : scheduler_.launches(tile)) for_each_band(plan_, launch, pacer_, add_band);
  }
  submit(*batch, submissions_ == 0, true, profiles);
  encoder_.release_job();
  retire(*other, control);
  return *batch;
}

void BlockingRuns::submit(Batch& batch, bool starts_job, bool ends_job, bool profiles) {
  Readback& readback = batch.commands->readback();
  batch.commands->submit("run the job", [&](Encoder& encoder) {
    const PlanEncoder::Pass pass{encoder, batch.lap_steps, profiles};
    encoder_.use_sets(encoder);
    if (starts_job) encoder_.start_job(encoder);
    encoder_.begin(pass, readback);
    for (const Piece& piece : pieces_) encoder_.launch(pass, piece.launch, piece.for_ranges, piece.range);
    PlanEncoder::end(pass);
    if (ends_job) encoder_.copy_results(encoder, readback.view());
  });
  pieces_.clear();
  note_submitted(batch);
}

void BlockingRuns::note_submitted(Batch& batch) {
  batch.is_in_flight = true;
  if (submissions_++ == 0) busy_since_ = SteadyClock::now();
}

void BlockingRuns::retire(Batch& batch, const RunControl& control) {
  if (!std::exchange(batch.is_in_flight, false)) return;
  batch.commands->wait();
  std::array<double, kMostBatchLaunches> room{};
  const std::span laps = std::span(room).first(batch.lap_steps.size());
  batch.commands->readback().read_laps(laps);
  for (size_t i = 0; i < laps.size(); ++i) {
    if (batch.lap_steps[i] >= 0) control.step_seconds[batch.lap_steps[i]] += laps[i];
  }
  const double timed = std::reduce(laps.begin(), laps.end());
  // On a device that keeps no time, the batch has had the GPU since the one before it finished.
  const auto now = SteadyClock::now();
  const std::chrono::duration<double> waited = now - std::exchange(busy_since_, now);
  const double seconds = timed > 0 ? timed : waited.count();
  device_seconds_ += seconds;
  pacer_.note(batch.cost, seconds);
  done_cost_ += batch.cost;
  report_progress(control);
}

void BlockingRuns::report_progress(const RunControl& control) const {
  const double done = done_cost_ < total_cost_ ? done_cost_ / total_cost_ : 1;
  if (!control.keep_going(uploaded_fraction_ + (1 - uploaded_fraction_) * done))
    fail(Fault::kCancelled, "the job was cancelled");
}

void BlockingRuns::abandon() {
  for (Batch& batch : batches_) {
    batch.commands->drain();
    batch.is_in_flight = false;
  }
  encoder_.release_job();
  encoder_.forget_repairs();
}

}  // namespace mf::gpu

#include "commands/denoise.h"

#include <deque>
#include <future>
#include <limits>
#include <utility>

#include "commands/balance_passes.h"
#include "commands/frame_denoiser.h"
#include "commands/json.h"
#include "denoise/shot_plan.h"
#include "denoise/straight_target.h"
#include "denoise/up_to_date.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "sequence/sequence.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/interrupt.h"
#include "support/names.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

void check_request(const DenoiseRequest& request) {
  const FrameSettings& settings = request.settings;
  check_for_denoiser(request.device);
  check_output_flags(settings.output, settings.bit_depth, settings.compression);
  if (settings.content && !is_color(*settings.content)) {
    require(!settings.albedo.is_given() && !settings.normal.is_given() && !request.prefilter &&
                !request.clean_guides,
            text("--content ", name_of(*settings.content, kContents), " takes no guides"));
  }
  require(!settings.albedo.is_given() || settings.guides_sought != MF_GUIDES_NONE,
          "an albedo is given, but --guides leaves it out");
  require(!settings.normal.is_given() || settings.guides_sought == MF_GUIDES_ALBEDO_NORMAL,
          "a normal is given, but --guides leaves it out");
  require((settings.layers.size() < 2 && settings.passes.empty()) ||
              writable_format_of(settings.output) == FileFormat::kExr,
          settings.output + ": only EXR can hold several denoised layers");
  require(!request.holds_exposure() || request.input_scale == 0,
          "--hold-exposure and --exposure-frame do not go with --input-scale");
  require(!request.skip_existing || !request.replace_input,
          "--skip-existing does not go with --replace-input: a denoised input looks like a noisy one");
  const MotionSettings& motion = settings.motion;
  const DepthKind depth = motion.depth_kind_in_use();
  require(is_distance(depth) || is_infinite(depth) ||
              (motion.camera.near_plane > 0 && motion.camera.far_plane > motion.camera.near_plane),
          "this --depth-kind needs --near, and --far beyond it");
  require(!request.is_temporal() ||
              (settings.content != MF_CONTENT_NORMAL && settings.content != MF_CONTENT_LIGHTMAP_DIRECTIONAL),
          "--temporal does not take normals or directional lightmaps");
}

void print_summary(const FrameReport& frame, const mf_device_info& device) {
  const std::string files = text(frame.input, " -> ", frame.output, ": ");
  if (frame.is_skipped) print_line(files + "skipped, as it is up to date");
  for (const LayerReport& layer : frame.layers) {
    std::string line = files + in_quotes(layer.layer);
    line += layer.albedo.empty() ? ", no guides" : ", albedo " + layer.albedo;
    if (!layer.normal.empty()) line += ", normal " + layer.normal;
    if (!layer.motion.empty()) line += text(", motion ", layer.motion, ", depth ", layer.depth);
    print_line(text(line, "; ", layer.weights, " on ", device.id, " in ",
                    decimals(layer.result.device_seconds * 1e3, 1), " ms"));
  }
}

// A frame as it passes from stage to stage. After a failure it only carries its report.
struct Job : PlannedFrame {
  FrameSettings settings = {};
  FrameReport report = {};
  std::unique_ptr<OutputFile> output = {};
  Frame frame = {};
  bool could_be_temporal = false;

  [[nodiscard]] bool is_waiting() const { return std::ranges::any_of(frame.targets, &Target::is_waiting); }

  template <class Stage>
  void go_through(const Stage& stage) {
    if (!is_read || !report.error.empty()) return;
    try {
      stage();
    } catch (const Failure& failure) {
      report = {.input = report.input, .output = report.output, .error = failure.what()};
    }
  }
};

// While one frame is denoised, the next is read and the last is written. With a window, frames wait
// between the last two stages.
class Pipeline {
 public:
  Pipeline(const DenoiseRequest& request, const Sequence& sequence)
      : request_(request),
        sequence_(sequence),
        albedo_(sequence.companion(request.settings.albedo.file)),
        normal_(sequence.companion(request.settings.normal.file)),
        depth_(sequence.companion(request.settings.motion.depth.file)),
        motion_(sequence.companion(request.settings.motion.motion.file)),
        frames_(sequence.frames().empty() ? std::vector{FrameRange{}} : sequence.frames()),
        count_(count_frames(frames_)),
        denoiser_(request),
        report_{.device = denoiser_.device_info()} {}

  int run() {
    if (request_.is_temporal()) plan_temporal_run();
    if (step_count() > 1 && !request_.replace_input) refuse_to_replace_other_frames();
    // With both policies, a stage that gets no thread runs when it is waited for.
    const std::launch policy =
        step_count() > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
    const auto start_reading = [&](int64_t index) {
      return std::async(policy, &Pipeline::read, this, index);
    };
    std::future<Job> reading = start_reading(0);
    std::future<void> writing;
    const auto write_finished = [&] {
      for (; !held_.empty() && !held_.front().is_waiting(); held_.pop_front()) {
        if (writing.valid()) writing.get();
        writing = std::async(policy, [this, done = std::make_shared<Job>(std::move(held_.front()))] {
          write(std::move(*done));
        });
      }
    };
    for (int64_t index = 0; index < step_count(); ++index) {
      Job& job = held_.emplace_back(reading.get());
      stop_if_interrupted();
      if (index + 1 < step_count()) reading = start_reading(index + 1);
      denoise(job);
      if (index + 1 == step_count()) end_shot();
      write_finished();
    }
    writing.get();
    if (failures_ < count_) std::ranges::for_each(unusable_neighbours_, print_warning);
    if (request_.json) print_json(report_);
    if (failures_ > 0 && count_ > 1) print_error(text(failures_, " of ", count_, " frames failed"));
    return failures_ > 0 ? kExitFailedJob : kExitSuccess;
  }

 private:
  [[nodiscard]] FrameSettings settings_of(int number) const {
    FrameSettings settings = request_.settings;
    settings.guides_sought = std::min(settings.guides_sought, denoiser_.guides_taken());
    settings.input = sequence_.input().at(number);
    settings.albedo.file = albedo_.at(number);
    settings.normal.file = normal_.at(number);
    settings.motion.depth.file = depth_.at(number);
    settings.motion.motion.file = motion_.at(number);
    settings.output = sequence_.output().at(number);
    return settings;
  }

  [[nodiscard]] std::vector<std::string> inputs_of(int number) const {
    return {sequence_.input().at(number), albedo_.at(number), normal_.at(number), depth_.at(number),
            motion_.at(number)};
  }

  void plan_temporal_run() {
    plan_ = plan_shot(frames_, *request_.temporal, request_.skip_existing,
                      {[&](int number) { return inputs_of(number); },
                       [&](int number) { return sequence_.output().at(number); }});
    const auto are_neighbours = [](const PlannedFrame& a, const PlannedFrame& b) {
      return a.number + 1 == b.number;
    };
    if (std::ranges::adjacent_find(plan_, are_neighbours) == plan_.end() && plan_.front().is_written)
      print_warning("no two frames follow each other, so --temporal has nothing to work with");
  }

  [[nodiscard]] int64_t step_count() const { return plan_.empty() ? count_ : std::ssize(plan_); }
  [[nodiscard]] PlannedFrame step_at(int64_t index) const {
    return plan_.empty() ? PlannedFrame{frame_at(frames_, index)} : plan_[index];
  }

  // As with in.#.exr and in.1#.exr, where the output of frame 1 is the input of frame 11.
  void refuse_to_replace_other_frames() const {
    InputSet inputs;
    for (int64_t index = 0; index < step_count(); ++index) {
      stop_if_interrupted();
      for (const std::string& input : inputs_of(step_at(index).number)) std::ignore = inputs.add(input);
    }
    for (int64_t index = 0; index < step_count(); ++index) {
      stop_if_interrupted();
      const PlannedFrame frame = step_at(index);
      const std::string output = sequence_.output().at(frame.number);
      if (frame.is_asked && inputs.is_replaced_by(output)) refuse_as_an_input(output);
    }
  }

  [[nodiscard]] Job read(int64_t index) const {
    Job job{step_at(index)};
    FrameSettings& settings = job.settings = settings_of(job.number);
    settings.reads_motion = request_.is_temporal();
    job.report = {.input = settings.input, .output = settings.output, .is_skipped = !job.is_written};
    job.go_through([&] {
      const std::vector inputs = inputs_of(job.number);
      if (job.is_written && !request_.replace_input) refuse_to_replace(inputs, settings.output);
      if (plan_.empty() && request_.skip_existing && is_up_to_date(settings.output, inputs)) {
        job.report.is_skipped = true;
        job.is_read = job.is_written = false;
        return;
      }
      if (job.is_written) job.output = std::make_unique<OutputFile>(settings.output);
      settings.output_is_input = is_among({settings.input}, settings.output);
      job.frame = read_frame(settings);
      job.could_be_temporal = index == 0 && count_ > 1 && !request_.temporal &&
                              has_motion_passes(job.frame.image, job.frame.targets.front().layer);
    });
    return job;
  }

  void denoise(Job& job) {
    if (job.is_read && job.report.error.empty() && request_.holds_exposure()) {
      if (request_.exposure_frame) {
        hold_exposure_from(*request_.exposure_frame, job);
      } else {
        hold_exposure_before(job.number);
      }
    }
    const std::string label = sequence_.frames().empty() ? "denoising" : text("frame ", job.number);
    job.go_through([&] {
      if (request_.is_temporal()) join_shot(job);
      std::vector<LayerReport> layers = denoiser_.denoise(job.frame, job.settings.input, label);
      if (job.is_written) job.report.layers = std::move(layers);
      latest_number_ = job.number;
    });
    // Frames must not pile up behind one that waits for neighbours that will not come.
    if (!job.is_read || !job.report.error.empty()) end_shot();
    if (!job.is_written) job.frame = {};
  }

  void join_shot(Job& job) {
    ShotDenoiser& shot = denoiser_.shot();
    const bool follows = latest_number_ && *latest_number_ + 1 == job.number &&
                         std::ranges::count(request_.cuts, job.number) == 0;
    const bool suits = shot.suits(job.frame);
    if (follows && !suits)
      job.frame.warnings.emplace_back(
          "its size or its layers differ from the last frame's, so a new shot begins");
    if (!follows || !suits) end_shot();
    shot.begin(job.frame, !job.is_written);
  }

  void end_shot() {
    try {
      denoiser_.shot().end();
    } catch (const Error& error) {
      for (Job& job : held_) {
        if (!job.is_waiting()) continue;
        job.go_through([&] { fail(job.settings.input, ": ", error.what()); });
        job.frame = {};
      }
    }
  }

  // The denoiser holds an exposure from the frames that it has met. So a run that resumes a sequence first
  // shows it those that a single whole run would have met.
  void hold_exposure_before(int number) {
    for (; frames_shown_ < count_ && frame_at(frames_, frames_shown_) <= number; ++frames_shown_) {
      const int earlier = frame_at(frames_, frames_shown_);
      if (earlier != number) Job().go_through([&] { show_for_exposure(earlier); });
    }
  }

  // Where the named frame has no light, the files after it serve. They need not be among this run's frames,
  // so that runs which share a sequence agree.
  void hold_exposure_from(int named, const Job& job) {
    while (frames_shown_ == 0 || denoiser_.lacks_exposure(job.frame)) {
      const int64_t number = named + frames_shown_;
      if (number > std::numeric_limits<int>::max()) return;
      const auto show = [&] { show_for_exposure(static_cast<int>(number)); };
      if (frames_shown_ > 0 && !path_exists(sequence_.input().at(static_cast<int>(number)))) return;
      const bool is_named = frames_shown_++ == 0;
      if (number == job.number) return;
      if (is_named) {
        naming_failures("--exposure-frame", show);
      } else {
        Job().go_through(show);
      }
    }
  }

  void show_for_exposure(int number) {
    const FrameSettings settings = settings_of(number);
    denoiser_.hold_exposure(read_frame(settings), settings.input);
  }

  // One at a time, in the order of the frames.
  void write(Job job) {
    if (!job.is_asked) {
      if (!job.report.error.empty())
        unusable_neighbours_.push_back("a neighbouring frame is left out: " + job.report.error);
      return;
    }
    job.go_through([&] {
      if (!job.is_written) return;
      finish_targets(job.frame);
      if (request_.view == MF_VIEW_RESULT)
        naming_failures(job.settings.input, [&] { balance_passes(job.frame); });
      job.output->commit(encode_frame(job.frame, job.settings));
      for (const std::string& warning : job.frame.warnings)
        print_warning(job.settings.input + ": " + warning);
    });
    if (!job.report.error.empty()) {
      print_error(job.report.error);
      ++failures_;
    }
    report_.device = denoiser_.device_info();  // A GPU may have given way to the CPU.
    if (request_.json) {
      report_.frames.push_back(std::move(job.report));
    } else if (!request_.quiet) {
      print_summary(job.report, report_.device);
      if (job.could_be_temporal)
        print_line(
            "hint: these frames have motion and depth, so --temporal window would reduce flicker and noise");
    }
  }

  const DenoiseRequest& request_;
  const Sequence& sequence_;
  FramePattern albedo_;
  FramePattern normal_;
  FramePattern depth_;
  FramePattern motion_;
  std::vector<FrameRange> frames_;
  int64_t count_;
  std::vector<PlannedFrame> plan_;  // Only of a temporal run.
  FrameDenoiser denoiser_;
  std::deque<Job> held_;
  std::optional<int> latest_number_;
  std::vector<std::string> unusable_neighbours_;
  DenoiseReport report_;
  int64_t failures_ = 0;
  int64_t frames_shown_ = 0;
};

}  // namespace

int run_denoise(const DenoiseRequest& request) {
  check_request(request);
  const Sequence sequence(request.settings.input, request.settings.output, request.frames);
  require(!request.holds_exposure() || !sequence.frames().empty(),
          "--hold-exposure and --exposure-frame need --frames, or a pattern as the input");
  require(!request.is_temporal() || !sequence.frames().empty(),
          "--temporal needs --frames, or a pattern as the input");
  sequence.warn_of_gaps();
  set_exr_threads(request.device.threads);
  return Pipeline(request, sequence).run();
}

}  // namespace midframe::tool

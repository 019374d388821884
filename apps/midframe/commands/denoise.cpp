#include "commands/denoise.h"

#include <filesystem>
#include <future>
#include <limits>
#include <set>
#include <utility>

#include "commands/frame_denoiser.h"
#include "commands/json.h"
#include "denoise/sequence_job.h"
#include "image/codecs.h"
#include "image/formats.h"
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
}

void print_summary(const FrameReport& frame, const mf_device_info& device) {
  const std::string files = text(frame.input, " -> ", frame.output, ": ");
  if (frame.is_skipped) print_line(files + "skipped, as it is up to date");
  for (const LayerReport& layer : frame.layers) {
    std::string line = files + in_quotes(layer.layer);
    line += layer.albedo.empty() ? ", no guides" : ", albedo " + layer.albedo;
    if (!layer.normal.empty()) line += ", normal " + layer.normal;
    print_line(text(line, "; ", layer.weights, " on ", device.id, " in ",
                    decimals(layer.result.device_seconds * 1e3, 1), " ms"));
  }
}

// A frame as it passes from stage to stage. After a failure it only carries its report.
struct Job {
  int number = 0;
  FrameSettings settings = {};
  FrameReport report = {};
  std::unique_ptr<OutputFile> output = {};
  Frame frame = {};

  template <class Stage>
  void go_through(const Stage& stage) {
    if (report.is_skipped || !report.error.empty()) return;
    try {
      stage();
    } catch (const Failure& failure) {
      report = {.input = report.input, .output = report.output, .error = failure.what()};
    }
  }
};

// While one frame is denoised, the next is read and the last is written.
class Pipeline {
 public:
  Pipeline(const DenoiseRequest& request, const Sequence& sequence)
      : request_(request),
        sequence_(sequence),
        albedo_(sequence.companion(request.settings.albedo.file)),
        normal_(sequence.companion(request.settings.normal.file)),
        frames_(sequence.frames().empty() ? std::vector{FrameRange{}} : sequence.frames()),
        count_(count_frames(frames_)),
        denoiser_(request),
        report_{.device = denoiser_.device_info()} {}

  int run() {
    if (count_ > 1 && !request_.replace_input) refuse_to_replace_other_frames();
    // With both policies, a stage that gets no thread runs when it is waited for.
    const std::launch policy =
        count_ > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
    const auto start_reading = [&](int64_t index) {
      return std::async(policy, &Pipeline::read, this, index);
    };
    std::future<Job> reading = start_reading(0);
    std::future<void> writing;
    for (int64_t index = 0; index < count_; ++index) {
      Job job = reading.get();
      stop_if_interrupted();
      if (index + 1 < count_) reading = start_reading(index + 1);
      denoise(job, index);
      if (writing.valid()) writing.get();
      writing = std::async(policy,
                           [this, done = std::make_shared<Job>(std::move(job))] { write(std::move(*done)); });
    }
    writing.get();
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
    settings.output = sequence_.output().at(number);
    return settings;
  }

  // As with in.#.exr and in.1#.exr, where the output of frame 1 is the input of frame 11.
  void refuse_to_replace_other_frames() const {
    std::set<std::filesystem::path> inputs;
    std::set<std::filesystem::path> outputs;
    for (int64_t index = 0; index < count_; ++index) {
      stop_if_interrupted();
      const FrameSettings settings = settings_of(frame_at(frames_, index));
      std::error_code error;
      for (const std::string& input : {settings.input, settings.albedo.file, settings.normal.file})
        inputs.insert(std::filesystem::canonical(input, error));
      if (const auto output = output_target(settings.output); std::filesystem::exists(output, error))
        outputs.insert(output);
    }
    for (const std::filesystem::path& output : outputs) {
      if (inputs.contains(output)) refuse_to_replace({output.string()}, output.string());
    }
  }

  [[nodiscard]] Job read(int64_t index) const {
    Job job{.number = frame_at(frames_, index)};
    const FrameSettings& settings = job.settings = settings_of(job.number);
    job.report = {.input = settings.input, .output = settings.output};
    job.go_through([&] {
      const std::vector inputs{settings.input, settings.albedo.file, settings.normal.file};
      if (!request_.replace_input) refuse_to_replace(inputs, settings.output);
      job.report.is_skipped = request_.skip_existing && is_up_to_date(settings.output, inputs);
      if (job.report.is_skipped) return;
      job.output = std::make_unique<OutputFile>(settings.output);
      job.frame = read_frame(settings);
    });
    return job;
  }

  void denoise(Job& job, int64_t index) {
    if (job.output && job.report.error.empty() && request_.holds_exposure()) {
      if (request_.exposure_frame) {
        hold_exposure_from(*request_.exposure_frame, job);
      } else {
        hold_exposure_before(index);
      }
    }
    const std::string label = sequence_.frames().empty() ? "denoising" : text("frame ", job.number);
    job.go_through([&] { job.report.layers = denoiser_.denoise(job.frame, job.settings.input, label); });
  }

  // The denoiser holds an exposure from the frames that it has met. So a run that resumes a sequence first
  // shows it those that a single whole run would have met.
  void hold_exposure_before(int64_t index) {
    for (; frames_shown_ < index; ++frames_shown_)
      Job().go_through([&] { show_for_exposure(frame_at(frames_, frames_shown_)); });
    if (frames_shown_ == index) ++frames_shown_;
  }

  // Where the named frame has no light, the files after it serve. They need not be among this run's frames,
  // so that runs which share a sequence agree.
  void hold_exposure_from(int named, const Job& job) {
    while (frames_shown_ == 0 || denoiser_.lacks_exposure(job.frame)) {
      const int64_t number = named + frames_shown_;
      if (number > std::numeric_limits<int>::max()) return;
      const auto show = [&] { show_for_exposure(static_cast<int>(number)); };
      if (frames_shown_ > 0 && !is_frame_present(static_cast<int>(number))) return;
      const bool is_named = frames_shown_++ == 0;
      if (number == job.number) return;
      if (is_named) {
        naming_failures("--exposure-frame", show);
      } else {
        Job().go_through(show);
      }
    }
  }

  [[nodiscard]] bool is_frame_present(int number) const {
    std::error_code error;
    return std::filesystem::exists(sequence_.input().at(number), error);
  }

  void show_for_exposure(int number) {
    const FrameSettings settings = settings_of(number);
    denoiser_.hold_exposure(read_frame(settings), settings.input);
  }

  // One at a time, in the order of the frames.
  void write(Job job) {
    job.go_through([&] {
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
    }
  }

  const DenoiseRequest& request_;
  const Sequence& sequence_;
  FramePattern albedo_;
  FramePattern normal_;
  std::vector<FrameRange> frames_;
  int64_t count_;
  FrameDenoiser denoiser_;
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
  if (const std::string gaps = request.frames.empty() ? describe_gaps(sequence.frames()) : ""; !gaps.empty())
    print_warning(request.settings.input + ": " + gaps);
  set_exr_threads(request.device.threads);
  return Pipeline(request, sequence).run();
}

}  // namespace midframe::tool

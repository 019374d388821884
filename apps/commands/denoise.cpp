#include "commands/denoise.h"

#include <filesystem>
#include <tuple>

#include "commands/json.h"
#include "commands/model_file.h"
#include "commands/names.h"
#include "commands/progress.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/interrupt.h"
#include "support/output_file.h"
#include "weights/catalogue.h"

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
  if (request.frames) {
    for (const std::string& path : {settings.input.file, settings.output}) {
      require(has_frame_pattern(path),
              path + ": with --frames the name needs a pattern such as #### or %04d");
    }
  } else {
    // A file that exists may simply have such a name.
    std::error_code error;
    const bool is_literal =
        has_frame_pattern(settings.input.file) && std::filesystem::exists(settings.input.file, error);
    for (const std::string& path : {settings.input.file, settings.output}) {
      require(is_literal || !has_frame_pattern(path), path + ": a frame pattern needs --frames A-B");
    }
  }
}

FrameSettings settings_of_frame(FrameSettings settings, int number) {
  for (std::string* path :
       {&settings.input.file, &settings.albedo.file, &settings.normal.file, &settings.output}) {
    *path = with_frame(*path, number);
  }
  return settings;
}

mf_guides guides_in(const Frame& frame) {
  return frame.normal ? MF_GUIDES_ALBEDO_NORMAL : frame.albedo ? MF_GUIDES_ALBEDO : MF_GUIDES_NONE;
}

const char* describe(mf_guides guides) {
  if (guides == MF_GUIDES_NONE) return "no guides";
  return guides == MF_GUIDES_ALBEDO ? "an albedo" : "an albedo and a normal";
}

// A weights file does not say what it was trained on, but a standard one's name does.
bool is_trained_for(const ModelFile& model, mf_content content) {
  constexpr std::string_view kStems[] = {"rt_hdr", "rt_ldr", "rt_ldr",         "rt_alb",
                                         "rt_alb", "rt_nrm", "rtlightmap_hdr", "rtlightmap_dir"};
  const StandardWeights* known = find_weights_by_hash(model.sha256);
  return known == nullptr || known->file_name.starts_with(kStems[content]);
}

mf_image view_of(const Pixels& pixels, int channels) {
  mf_image view = image(pixels.values.data(), pixels.width, pixels.height, channels);
  view.pixel_stride = pixels.channels * static_cast<int64_t>(sizeof(float));
  return view;
}

std::string summary_of(const FrameReport& report, const mf_device_info& device) {
  std::string line = text(report.input, " -> ", report.output, ": ", in_quotes(report.layer));
  if (!report.albedo.empty()) line += ", albedo " + report.albedo;
  if (!report.normal.empty()) line += ", normal " + report.normal;
  if (report.albedo.empty()) line += ", no guides";
  return text(line, "; ", report.weights, " on ", device.id, " in ",
              decimals(report.result.device_seconds * 1e3, 1), " ms");
}

// Denoises frame after frame, and keeps its denoiser for as long as they are alike.
class FrameDenoiser {
 public:
  explicit FrameDenoiser(const DenoiseRequest& request)
      : request_(request),
        model_(request.weights.empty() ? std::nullopt : std::optional(load_model_file(request.weights))),
        model_guides_(model_ ? guides_of(*model_) : MF_GUIDES_ALBEDO_NORMAL),
        device_(open_device(request.device)) {
    if (request.device.precision == MF_PRECISION_FP16 && device_.info().has_fp16 == 0) {
      fail("the device ", device_.info().id, " does not compute in fp16");
    }
  }

  [[nodiscard]] mf_device_info device_info() const { return device_.info(); }

  FrameReport process(FrameSettings settings, const std::string& label) {
    settings.guides_sought = std::min(settings.guides_sought, model_guides_);
    if (!request_.replace_input) {
      refuse_to_replace({settings.input.file, settings.albedo.file, settings.normal.file}, settings.output);
    }
    OutputFile output(settings.output);
    Frame frame = read_frame(settings);
    stop_if_interrupted();
    if (model_ && model_guides_ != guides_in(frame)) {
      fail(model_->path, ": the network takes ", describe(model_guides_), ", but ", settings.input.file,
           " comes with ", describe(guides_in(frame)));
    }
    if (model_ && !is_trained_for(*model_, frame.content)) {
      frame.warnings.push_back(text(model_->path, " was not trained for ", name_of(frame.content, kContents),
                                    " content; see --content"));
    }
    if ((request_.prefilter || request_.clean_guides) && !frame.albedo) {
      frame.warnings.emplace_back("there are no guides, so --prefilter and --clean-aux change nothing");
    }
    FrameReport report = naming_failures(settings.input.file, [&] {
      const WarningSubject subject(settings.input.file);
      return denoise(frame, label);
    });
    output.commit(encode_frame(frame, settings));
    for (const std::string& warning : frame.warnings) print_warning(settings.input.file + ": " + warning);
    report.input = settings.input.file;
    report.output = settings.output;
    return report;
  }

 private:
  Denoiser& denoiser_for(const Frame& frame) {
    const mf_guide_noise noise = guides_in(frame) == MF_GUIDES_NONE ? MF_GUIDE_NOISY
                                 : request_.prefilter               ? MF_GUIDE_PREFILTER
                                 : request_.clean_guides            ? MF_GUIDE_CLEAN
                                                                    : MF_GUIDE_NOISY;
    const mf_denoiser_options options{.width = frame.pixels.width,
                                      .height = frame.pixels.height,
                                      .content = frame.content,
                                      .guides = guides_in(frame),
                                      .guide_noise = noise,
                                      .quality = request_.quality,
                                      .precision = request_.device.precision,
                                      .alpha = frame.denoises_alpha ? MF_ALPHA_DENOISE : MF_ALPHA_KEEP,
                                      .repair = request_.no_repair ? MF_REPAIR_OFF : MF_REPAIR_ON,
                                      .max_memory_bytes = request_.device.max_memory_bytes,
                                      .model = model_ ? model_->model.get() : nullptr};
    const auto varying = [](const mf_denoiser_options& o) {
      return std::tie(o.width, o.height, o.content, o.guides, o.alpha);
    };
    if (!denoiser_ || varying(options) != varying(options_)) {
      denoiser_.emplace(device_, options);
      options_ = options;
      const uint64_t used = denoiser_->info().memory_bytes;
      if (options.max_memory_bytes != 0 && used > options.max_memory_bytes) {
        print_warning(text("--max-memory cannot be met: the smallest tiles take ",
                           decimals(static_cast<double>(used) / 1e6, 1), " MB"));
      }
    }
    return *denoiser_;
  }

  FrameReport denoise(Frame& frame, const std::string& label) {
    Denoiser& denoiser = denoiser_for(frame);
    const mf_image main = view_of(frame.pixels, frame.denoises_alpha ? 4 : 3);
    const mf_image albedo = frame.albedo ? view_of(frame.albedo->pixels, 3) : mf_image{};
    const mf_image normal = frame.normal ? view_of(frame.normal->pixels, 3) : mf_image{};
    const mf_denoise_result result = with_progress(label, [&](mf_progress_fn progress, void* user) {
      return denoiser.run({.input = &main,
                           .albedo = frame.albedo ? &albedo : nullptr,
                           .normal = frame.normal ? &normal : nullptr,
                           .output = &main,
                           .input_scale = request_.input_scale,
                           .progress = progress,
                           .progress_user = user});
    });
    const mf_denoiser_info info = denoiser.info();
    return {.size = {main.width, main.height},
            .layer = display_name(frame.image, frame.layer),
            .albedo = frame.albedo ? frame.albedo->origin : "",
            .normal = frame.normal ? frame.normal->origin : "",
            .content = frame.content,
            .weights = model_ ? model_->path : info.weights,
            .precision = info.precision,
            .tile_count = info.tile_count,
            .result = result};
  }

  const DenoiseRequest& request_;
  std::optional<ModelFile> model_;
  mf_guides model_guides_;
  Device device_;
  std::optional<Denoiser> denoiser_;
  mf_denoiser_options options_{};
};

}  // namespace

int run_denoise(const DenoiseRequest& request) {
  check_request(request);
  set_exr_threads(request.device.threads);
  FrameDenoiser denoiser(request);
  DenoiseReport report{.device = denoiser.device_info()};
  const FrameRange frames = request.frames.value_or(FrameRange{});
  int64_t failures = 0;
  for (int64_t i = 0; i < frames.count(); ++i) {
    stop_if_interrupted();
    const int number = frames.frame(i);
    const FrameSettings settings =
        request.frames ? settings_of_frame(request.settings, number) : request.settings;
    FrameReport frame{.input = settings.input.file, .output = settings.output};
    try {
      frame = denoiser.process(settings, request.frames ? text("frame ", number) : "denoising");
      if (!request.quiet && !request.json) print_line(summary_of(frame, report.device));
    } catch (const Failure& failure) {
      frame.error = failure.what();
      print_error(frame.error);
      ++failures;
    }
    if (request.json) report.frames.push_back(std::move(frame));
  }
  if (request.json) print_json(report);
  if (failures > 0 && frames.count() > 1)
    print_error(text(failures, " of ", frames.count(), " frames failed"));
  return failures > 0 ? kExitFailedJob : kExitSuccess;
}

}  // namespace midframe::tool

#include "arguments.h"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <limits>
#include <memory>

#include "commands/bench.h"
#include "commands/denoise.h"
#include "commands/devices.h"
#include "commands/inspect.h"
#include "commands/models.h"
#include "commands/run.h"
#include "commands/upscale.h"
#include "flags.h"
#include "graph_flags.h"
#include "image/codecs.h"
#include "motion_flags.h"
#include "oidn_denoise/command.h"
#include "support/failure.h"
#include "support/names.h"
#include "upscale_flags.h"

namespace midframe::tool {
namespace {

// Beyond any machine, so that only a slip of the finger is refused.
constexpr int kMaxThreads = 4096;
constexpr int kMaxRuns = 1'000'000;
constexpr double kMaxSeconds = 3600;
constexpr double kMaxMegabytes = 1e9;

bool is_device_id(const std::string& id) {
  const size_t colon = id.find(':');
  const std::string kind = id.substr(0, colon);
  if (kind != "vulkan" && kind != "webgpu") return id == "auto" || id == "cpu";
  return colon == std::string::npos ||
         number_within(id.substr(colon + 1), 0, std::numeric_limits<int>::max());
}

void add_device_options(CLI::App& command, DeviceChoice& choice) {
  command.option_defaults()->group("DEVICE");
  add_word(command, "--device", "ID", "auto, cpu, vulkan[:N] or webgpu[:N]",
           "auto (the best real GPU, else the CPU), cpu, vulkan[:N] or webgpu[:N]",
           [&](const std::string& word) {
             choice.id = word;
             return is_device_id(word);
           });
  add_number(command, "--threads", "N", 0, kMaxThreads, "CPU threads; every core by default",
             [&](int count) { choice.threads = count; });
  command.add_flag("--no-matrices", choice.no_matrices, "Use only the portable GPU kernels");
  command.add_flag("--standard-matrices", choice.standard_matrices,
                   "Use the matrix kernels that suit any vendor");
  command.add_flag("--no-cache", choice.no_cache, "Neither read nor write the GPU pipeline cache");
}

void add_precision(CLI::App& command, DeviceChoice& choice) {
  add_choice(command, "--precision", choice.precision, kPrecisions,
             "auto is what a model declares, and for the denoiser fp16 where the device has it");
}

void add_denoiser_device_options(CLI::App& command, DeviceChoice& choice) {
  add_device_options(command, choice);
  add_precision(command, choice);
  // To the library 0 means no bound, but here it is a bound that cannot be met.
  add_number(command, "--max-memory", "MB", 0.0, kMaxMegabytes,
             "Bound on the denoiser's working memory, met by tiling", [&](double limit) {
               choice.max_memory_bytes = static_cast<uint64_t>(std::max(limit * kMegabyte, 1.0));
             });
}

// The request that the subcommand's options fill. `chosen` becomes `run` on it if the subcommand is given.
template <class Request>
Request& bind_request(CLI::App& command, int (*run)(const Request&), Command& chosen) {
  const auto request = std::make_shared<Request>();
  command.callback([=, &chosen] { chosen = [=] { return run(*request); }; });
  command.add_flag("--json", request->json, "Report as JSON");
  return *request;
}

void add_output_flags(CLI::App& command, std::string& file, int& bit_depth, std::string& compression) {
  command.option_defaults()->group("OUTPUT");
  add_text(command, "-o,--output", "FILE", file, "EXR, PFM, PNG, JPEG or TIFF, by its extension", true);
  static constexpr Named<int> kDepths[] = {{"8", 8}, {"16", 16}, {"32", 32}};
  add_choice(command, "--bit-depth", bit_depth, kDepths, "Of the result's channels; by default as the input");
  add_words(command, "--compression", exr_compression_names(),
            "For EXR; by default the input's, or zip if that is lossy",
            [&](size_t index) { compression = exr_compression_names()[index]; });
}

// A flag that may be given several times.
CLI::Option* add_names(CLI::App& command, const std::string& flag, std::vector<std::string>& names,
                       const std::string& help) {
  const auto add = [&](const std::string& word) { return !names.emplace_back(word).empty(); };
  return add_word(command, flag, "NAME", "a name", help, add)->take_all();
}

void add_frames_flag(CLI::App& command, std::vector<FrameRange>& frames) {
  add_word(command, "--frames", "A-B", "",
           "For ####, %04d, $F4, @@@@ or <frame>, such as 1-100 or 1-9x2,20; by default those that exist",
           [&](const std::string& word) {
             frames = parse_frame_list(word);
             return true;
           });
}

void add_denoise_files(CLI::App& command, DenoiseRequest& request) {
  FrameSettings& settings = request.settings;
  add_text(command, "input", "FILE", settings.input, "EXR, PFM, PNG, JPEG, TIFF or Radiance HDR", true);
  command.add_flag("--quiet", request.quiet, "Print only warnings and errors");
  command.option_defaults()->group("INPUT");
  add_text(command, "--albedo", "FILE", settings.albedo.file, "Albedo guide in a file of its own");
  add_text(command, "--normal", "FILE", settings.normal.file, "Normal guide in a file of its own");
  add_names(command, "--layer", settings.layers,
            "An EXR layer to denoise; by default the beauty of each view and view layer");
  add_names(command, "--passes", settings.passes,
            "Also these passes of each view layer, such as DiffDir,*Ind")
      ->delimiter(',');
  add_text(command, "--albedo-layer", "NAME", settings.albedo.layer, "The EXR layer that holds the albedo");
  add_text(command, "--normal-layer", "NAME", settings.normal.layer, "The EXR layer that holds the normal");
  add_choice(command, "--guides", settings.guides_sought, kGuides, "Which guides to look for in the input");
  add_choice(command, "--content", settings.content, kContents,
             "What the input holds; hdr by default, and srgb for integer files");
  add_frames_flag(command, request.frames);
  add_output_flags(command, settings.output, settings.bit_depth, settings.compression);
  command.add_flag("--replace-input", request.replace_input, "Allow the output to be one of the input files");
  command.add_flag("--skip-existing", request.skip_existing,
                   "Leave out frames whose output is whole and no older than their inputs");
}

void add_temporal_flags(CLI::App& command, DenoiseRequest& request) {
  command.option_defaults()->group("ANIMATION");
  add_choice(
      command, "--temporal", request.temporal, kTemporalModes,
      "Against flicker, also use earlier frames (causal) or those on both sides (window); off by default");
  const size_t before = command.get_options().size();
  add_motion_flags(command, request.settings.motion);
  add_plane_flags(command, request.settings.motion.camera);
  add_cuts_flag(command, request.cuts);
  add_view_flag(command, request.view);
  const std::vector<CLI::Option*> flags = command.get_options();
  for (CLI::Option* flag : std::span(flags).subspan(before)) flag->needs(flags[before - 1]);
}

void add_denoise(CLI::App& program, Command& chosen) {
  CLI::App& command = *program.add_subcommand("denoise", "Denoise an image or a sequence");
  DenoiseRequest& request = bind_request(command, run_denoise, chosen);
  add_denoise_files(command, request);
  command.option_defaults()->group("FILTER");
  add_choice(command, "--quality", request.quality, kQualities, "high by default");
  command.add_flag("--clean-aux", request.clean_guides, "The guides are free of noise");
  command.add_flag("--prefilter", request.prefilter, "Denoise the guides first: the best result, and slower");
  add_choice(command, "--alpha", request.settings.alpha, kAlphas, "keep by default");
  command.add_flag("--no-repair", request.no_repair,
                   "Clamp NaN, infinite, absurd and negative values as Open Image Denoise does");
  // Both the scale and its inverse must be ordinary floats.
  add_number(command, "--input-scale", "X", 1e-30F, 1e30F,
             "Scale the input by this instead of measuring its exposure",
             [&](float scale) { request.input_scale = scale; });
  command.add_flag("--hold-exposure", request.hold_exposure,
                   "Give every frame the exposure of the first with light");
  add_number(command, "--exposure-frame", "N", std::numeric_limits<int>::min(),
             std::numeric_limits<int>::max(), "Give every frame the exposure of this one",
             [&](int number) { request.exposure_frame = number; });
  add_text(command, "--weights", "FILE", request.weights,
           "a TZA or ONNX file, or the name of standard weights");
  add_temporal_flags(command, request);
  add_denoiser_device_options(command, request.device);
}

void add_upscale(CLI::App& program, Command& chosen) {
  CLI::App& command = *program.add_subcommand("upscale", "Upscale a sequence of jittered frames");
  UpscaleRequest& request = bind_request(command, run_upscale, chosen);
  add_text(command, "input", "FILE", request.input.colour.file,
           "Frames with depth and motion, as in.####.exr", true);
  add_word(command, "--frames", "A-B", "",
           "For ####, %04d, $F4, @@@@ or <frame>; by default those that exist", [&](const std::string& word) {
             request.frames = parse_frame_range(word);
             return true;
           });
  add_text(command, "--model", "FILE", request.model,
           "Arm's VGF file; by default that of `models fetch nss`");
  command.add_flag("--quiet", request.quiet, "Print only warnings and errors");
  add_output_flags(command, request.output.file, request.output.bit_depth, request.output.compression);
  add_upscale_flags(command, request);
  add_device_options(command, request.device);
}

void add_run(CLI::App& program, Command& chosen) {
  CLI::App& command = *program.add_subcommand("run", "Run an ONNX or VGF model on .npy and image files");
  RunRequest& request = bind_request(command, run_model, chosen);
  add_text(command, "model", "MODEL", request.graph.model, "An ONNX or VGF file", true);
  command.add_flag("--quiet", request.quiet, "Print only warnings and errors");
  add_graph_flags(command, request.graph);
  add_frames_flag(command, request.frames);
  add_cuts_flag(command, request.cuts);
  add_picture_input_flags(command, request.graph.pictures);
  add_size(command, request.size, "Where the model leaves the size free; by default the picture's own");
  command.option_defaults()->group("OUTPUT");
  add_text(command, "--output-dir", "DIR", request.output_folder,
           "Write each output as DIR/NAME.npy, or DIR/NAME.####.npy for a sequence");
  command.add_flag("--write-state", request.writes_state, "Also write the outputs of --state there");
  add_picture_output_flags(command, request.pictures, request.picture_settings);
  command.add_flag("--replace-input", request.replace_input, "Allow an output to be one of the input files");
  add_device_options(command, request.device);
  add_precision(command, request.device);
}

void add_inspect(CLI::App& program, Command& chosen) {
  CLI::App& command =
      *program.add_subcommand("inspect", "Show what a model needs and costs, and what Midframe lacks for it");
  InspectRequest& request = bind_request(command, run_inspect, chosen);
  add_text(command, "model", "MODEL", request.graph.model, "A file, or a standard name such as rt_hdr", true);
  add_size(command, request.size,
           "The picture's size, where the model leaves it free; 1920x1080 for a denoiser");
  add_graph_flags(command, request.graph);
  add_shape_flag(command, request.graph);
  add_denoiser_device_options(command, request.device);
}

void add_bench(CLI::App& program, Command& chosen) {
  CLI::App& command = *program.add_subcommand("bench", "Time the denoiser, the upscaler or any model");
  BenchRequest& request = bind_request(command, run_bench, chosen);
  CLI::Option* network =
      add_words(command, "--network", words_of(kNetworks), "The denoiser's, one or several; base by default",
                [&](size_t index) { request.networks.push_back(kNetworks[index].value); });
  network->expected(1, -1)->allow_extra_args()->delimiter(',');
  CLI::Option* model =
      add_text(command, "--model", "FILE", request.graph.model, "Time this model instead")->excludes(network);
  CLI::Option* upscale =
      command.add_flag("--upscale", request.upscales, "Time the upscaler instead; --model is then its model")
          ->excludes(network);
  command.add_flag("--temporal", request.adds_temporal, "Also time the denoiser's causal and window modes")
      ->excludes(model)
      ->excludes(upscale);
  add_number(command, "--scale", "X", 1.0, 2.0, "The upscaler's ratio; 2 by default", [&](double ratio) {
    request.scale = ratio;
  })->needs(upscale);
  add_size(command, request.size,
           "The picture's size, where it is free; an effect's output is 1920x1080 by default");
  add_number(command, "--runs", "N", 1, kMaxRuns, "Timed runs; by default two seconds' worth, and at least 5",
             [&](int count) { request.timing.runs = count; });
  add_number(command, "--warm-up", "SECONDS", 0.0, kMaxSeconds,
             "Of untimed runs, and at least one run; 1 by default",
             [&](double seconds) { request.timing.warm_up_seconds = seconds; });
  command.add_flag("--profile", request.timing.profile,
                   "Also show each step's time and share of the device's peak");
  add_graph_flags(command, request.graph);
  add_shape_flag(command, request.graph);
  add_text(command, "--output-dir", "DIR", request.output_folder,
           "Write the last run's outputs as DIR/NAME.npy");
  for (CLI::Option* flag :
       command.get_options([](const CLI::Option* each) { return each->get_group() == "MODEL"; }))
    flag->needs(model)->excludes(upscale);
  add_denoiser_device_options(command, request.device);
}

void add_models(CLI::App& program, Command& chosen) {
  CLI::App& models =
      *program.add_subcommand("models", "Manage the denoiser's weights and the upscaler's model");
  const auto bind_action = [&](CLI::App& action, int (*run)(const ModelsRequest&)) -> ModelsRequest& {
    ModelsRequest& request = bind_request(action, run, chosen);
    add_text(action, "--directory", "DIR", request.directory, "The weights folder; by default the library's");
    return request;
  };
  bind_action(*models.add_subcommand("list", "Show which weights are there, checking each hash"),
              run_models_list);

  CLI::App& copy = *models.add_subcommand("import", "Copy weights from this machine");
  copy.add_option("sources", bind_action(copy, run_models_import).sources,
                  "Folders, TZA files, the upscaler's VGF file or an Open Image Denoise library")
      ->type_name("PATH")
      ->required();

  CLI::App& fetch = *models.add_subcommand("fetch", "Download the weights that are missing");
  ModelsRequest& request = bind_action(fetch, run_models_fetch);
  fetch
      .add_option("names", request.names,
                  "Only these, such as rt_hdr; nss is the upscaler's model, and comes only by name")
      ->type_name("NAME");
  add_text(fetch, "--base-url", "URL", request.base_url, "A mirror: a folder that holds the files");
}

Command printing(const std::string& message) {
  return [message] {
    std::cout << message;
    return kExitSuccess;
  };
}

}  // namespace

Command parse_arguments(int count, const char* const* arguments) {
  const std::span words(arguments, count);
  // Godot's lightmapper starts a program of this name.
  if (count > 0 && lower_case(std::filesystem::path(words[0]).stem().string()) == "oidndenoise")
    return [=] { return run_oidn_denoise(words.subspan(1)); };
  if (count > 1 && std::string_view(words[1]) == "oidn-denoise")
    return [=] { return run_oidn_denoise(words.subspan(2)); };
  CLI::App program("Midframe runs neural networks inside a rendered frame.", "midframe");
  program.set_version_flag("--version", text("midframe ", mf_version()));
  program.require_subcommand(0, 1);
  Command chosen;
  add_denoise(program, chosen);
  add_upscale(program, chosen);
  add_run(program, chosen);
  add_inspect(program, chosen);
  bind_request(*program.add_subcommand("devices", "List the devices that can be used"), run_devices, chosen);
  add_bench(program, chosen);
  add_models(program, chosen);
  program.add_subcommand("oidn-denoise", "Denoise with the flags of Open Image Denoise's oidnDenoise");
  try {
    program.parse(count, arguments);
  } catch (const CLI::CallForVersion& version) {
    return printing(text(version.what(), '\n'));
  } catch (const CLI::CallForHelp&) {
    return printing(program.help());
  } catch (const CLI::ParseError& error) {
    throw WrongCall(text(error.what(), "; see --help"));
  }
  if (!chosen) {
    throw WrongCall(
        program.got_subcommand("models")
            ? "models needs list, import or fetch; see --help"
            : "give a command: denoise, upscale, run, inspect, devices, bench or models; see --help");
  }
  return chosen;
}

}  // namespace midframe::tool

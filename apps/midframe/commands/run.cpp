#include "commands/run.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <set>
#include <utility>

#include "commands/json.h"
#include "commands/model_file.h"
#include "commands/progress.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "image/replacement.h"
#include "sequence/sequence.h"
#include "support/failure.h"
#include "support/interrupt.h"
#include "support/names.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

// A network overshoots here and there. Beyond this share, the range is more likely wrong.
constexpr double kTolerableClipping = 0.2;

// Each picture's output, as a place among the model's, and its file.
using PictureFiles = std::vector<std::pair<size_t, std::string>>;

PictureFiles picture_files(const RunRequest& request, const std::vector<mf_tensor_info>& outputs) {
  for (const auto& change : request.picture_settings) check_tensor_name(change.name, outputs, "output");
  PictureFiles files;
  std::set<std::filesystem::path> targets;
  for (const std::string& word : request.pictures) {
    const auto [index, file] = split_assignment(word, outputs, "output");
    require_writable_format(file);
    require(targets.insert(output_target(file)).second, file + ": two pictures would go to this file");
    files.emplace_back(index, file);
  }
  return files;
}

void place_picture(const RunRequest& request, const std::string& name, const std::string& file,
                   RunReport& report) {
  const auto output = std::ranges::find(report.outputs, name, &NamedArray::name);
  naming_failures(text(file, ", for the output ", in_quotes(name)), [&] {
    check_picture_shape(output->array.shape, require_writable_format(file),
                        settings_for(name, request.picture_settings));
  });
  report.pictures.push_back({static_cast<size_t>(output - report.outputs.begin()), file});
}

PictureLook look_of_first_picture(const std::vector<NamedArray>& inputs) {
  for (const NamedArray& input : inputs) {
    if (input.look) return *input.look;
  }
  return {};
}

void write_picture(const RunRequest& request, const NamedArray& output, const PictureLook& look,
                   bool is_input, RunReport::Picture& entry) {
  const Picture picture = array_as_picture(output.array, require_writable_format(entry.file),
                                           settings_for(output.name, request.picture_settings), look);
  const Bytes encoded = encode_image(picture.image);
  if (is_input) refuse_lossy_replacement(entry.file, encoded);
  OutputFile(entry.file).commit(encoded);
  entry.range = picture.range;
  if (picture.clipped_share > kTolerableClipping) {
    print_warning(text(entry.file, ": ", decimals(picture.clipped_share * 100, 0),
                       "% of the values lie outside ", picture.range.low, " to ", picture.range.high,
                       "; see --range and --normalise"));
  }
}

void print_report(const RunReport& report) {
  std::vector<TableRow> rows;
  const auto add_row = [&](const char* kind, const NamedArray& each) {
    rows.push_back(
        {kind, each.name, name_of(each.array.type, kTypes), describe(each.array.shape), each.file});
  };
  for (const NamedArray& input : report.inputs) add_row("input", input);
  for (const NamedArray& output : report.outputs) add_row("output", output);
  for (const auto& [output, file, range] : report.pictures) {
    rows.push_back({"picture", report.outputs[output].name, "", text(range.low, " to ", range.high), file});
  }
  print_table("lllll", rows);
  print_line(text("ran on ", report.device.id, " in ", decimals(report.device_seconds * 1e3, 1), " ms"));
}

void print_frame(const RunReport& report, const std::string& input) {
  std::vector<std::string> files;
  for (const NamedArray& output : report.outputs) {
    if (!output.file.empty()) files.push_back(output.file);
  }
  for (const RunReport::Picture& picture : report.pictures) files.push_back(picture.file);
  print_line(text(input, " -> ", join(files, ", "), " on ", report.device.id, " in ",
                  decimals(report.device_seconds * 1e3, 1), " ms"));
}

// The first input with a pattern decides the frames.
Sequence find_sequence(const RunRequest& request, const Model& model, const std::vector<std::string>& files) {
  const std::vector<mf_tensor_info> inputs = model.inputs();
  for (size_t i = 0; i < files.size(); ++i) {
    if (request.graph.is_state(inputs[i].name) || !Sequence::is_pattern(files[i], !request.frames.empty()))
      continue;
    const Sequence sequence(files[i], request.frames);
    sequence.warn_of_gaps();
    return sequence;
  }
  require(request.frames.empty(), "with --frames, an input's name needs a pattern such as #### or %04d");
  require(request.cuts.empty(), "--cuts needs a pattern as an input");
  return {"", {}};
}

// A single run is a sequence of one frame, whose files are literal. While one frame runs, the next is read
// and the last is written.
class ModelRun {
 public:
  ModelRun(const RunRequest& request, const Model& model)
      : request_(request),
        model_(model),
        inputs_(model.inputs()),
        pictures_(picture_files(request, model.outputs())),
        files_(input_files(model, request.graph, Absent::kRefuse)),
        sequence_(find_sequence(request, model, files_)) {
    for (const std::string& file : files_) sources_.push_back(sequence_.companion(file));
    for (const auto& [index, file] : pictures_) std::ignore = sequence_.output_for(file);
  }

  int run() {
    if (!sequence_.frames().empty()) return run_sequence();
    const RunReport report = write_files(run_frame(read_frame_inputs(0, true), 0, true));
    if (request_.json) {
      print_json(report);
    } else if (!request_.quiet) {
      print_report(report);
    }
    return kExitSuccess;
  }

 private:
  int run_sequence() {
    const std::vector<FrameRange>& frames = sequence_.frames();
    const int64_t count = count_frames(frames);
    for (int64_t index = 0; index < count; ++index) {
      stop_if_interrupted();
      for (const FramePattern& source : sources_)
        std::ignore = all_inputs_.add(source.at(frame_at(frames, index)));
    }
    const auto starts_shot = [&](int64_t index) {
      const auto is_passed = [&](int cut) {
        return cut > frame_at(frames, index - 1) && cut <= frame_at(frames, index);
      };
      return index == 0 || std::ranges::any_of(request_.cuts, is_passed);
    };
    // With both policies, a stage that gets no thread runs when it is waited for.
    const std::launch policy = std::launch::async | std::launch::deferred;
    const auto start_reading = [&](int64_t index) {
      return std::async(policy, &ModelRun::read_frame_inputs, this, frame_at(frames, index),
                        starts_shot(index));
    };
    std::future<std::vector<NamedArray>> reading = start_reading(0);
    std::future<RunReport> writing;
    for (int64_t index = 0; index < count; ++index) {
      const int frame = frame_at(frames, index);
      auto inputs =
          std::exchange(reading, index + 1 < count ? start_reading(index + 1) : decltype(reading)());
      RunReport ran = attempt(frame, [&] { return run_frame(inputs.get(), frame, starts_shot(index)); });
      if (writing.valid()) note_frame(writing.get());
      if (ran.error.empty()) {
        writing = std::async(policy, [this, frame, report = std::move(ran)]() mutable {
          return attempt(frame, [&] { return write_files(std::move(report)); });
        });
        continue;
      }
      note_frame(std::move(ran));
      // Later frames would have the wrong state, or the model cannot be planned at all.
      if (!request_.graph.states.empty() || (device_ && !runner_)) break;
    }
    if (writing.valid()) note_frame(writing.get());
    if (request_.json) print_json(report_);
    if (written_ < count && count > 1)
      print_error(text(count - written_, " of ", count, " frames were not written"));
    return written_ < count ? kExitFailedJob : kExitSuccess;
  }

  template <class Stage>
  static RunReport attempt(int frame, const Stage& stage) {
    try {
      return stage();
    } catch (const Failure& failure) {
      return {.device = {}, .frame = frame, .error = failure.what()};
    }
  }

  void note_frame(RunReport report) {
    if (!report.error.empty()) {
      print_error(text("frame ", report.frame, ": ", report.error));
    } else if (!request_.json && !request_.quiet) {
      print_frame(report, sequence_.input().at(report.frame));
    }
    written_ += report.error.empty() ? 1 : 0;
    for (auto* arrays : {&report.inputs, &report.outputs}) {
      for (NamedArray& each : *arrays) each.array.bytes = Bytes();
    }
    if (request_.json) report_.frames.push_back(std::move(report));
  }

  [[nodiscard]] std::vector<NamedArray> read_frame_inputs(int frame, bool starts_shot) const {
    // A state's file is only what it starts from.
    std::vector<std::string> files(files_.size());
    for (size_t i = 0; i < files.size(); ++i) {
      if (starts_shot || !request_.graph.is_state(inputs_[i].name)) files[i] = sources_[i].at(frame);
    }
    return read_inputs(model_, request_.graph, files, request_.size, Absent::kRefuse);
  }

  RunReport run_frame(std::vector<NamedArray> inputs, int frame, bool starts_shot) {
    plan_for(inputs, frame, starts_shot);
    RunReport report{.device = device_->info(),
                     .inputs = std::move(inputs),
                     .outputs = allocate_outputs(*runner_, wanted_states()),
                     .memory_bytes = runner_->info().memory_bytes,
                     .frame = frame};
    place_files(report);

    if (starts_shot) runner_->reset();
    const std::string label = sequence_.frames().empty() ? "running" : text("frame ", frame);
    report.device_seconds = naming_failures(request_.graph.model, [&] {
                              return with_progress(label, [&](mf_progress_fn progress, void* user) {
                                return runner_->run(views_of(report.inputs), views_of(report.outputs),
                                                    {.progress = progress, .progress_user = user});
                              });
                            }).device_seconds;
    report.device = device_->info();  // A GPU may have given way to the CPU.

    trim_outputs(*runner_, report.outputs);
    return report;
  }

  void plan_for(const std::vector<NamedArray>& inputs, int frame, bool starts_shot) {
    std::vector<std::pair<Shape, Bytes>> wanted;
    for (const auto& [name, array, file, look] : inputs) {
      const bool is_fixed = std::ranges::find(inputs_, name, &mf_tensor_info::name)->is_fixed != 0;
      if (!request_.graph.is_state(name)) wanted.emplace_back(array.shape, is_fixed ? array.bytes : Bytes());
    }
    if (runner_ && wanted == planned_) return;
    if (!device_) device_ = open_device(request_.device);
    Runner made = make_runner(*device_, model_, request_.graph, request_.device.precision, inputs);
    if (runner_ && !starts_shot && !request_.graph.states.empty()) {
      try {
        made.restore_history(runner_->save_history());
      } catch (const Error& error) {
        print_warning(error.status() == MF_ERROR_INVALID_ARGUMENT
                          ? text("frame ", frame, " changes the shape of the state, which starts afresh")
                          : text("the state starts afresh at frame ", frame, ": ", error.what()));
      }
    }
    runner_ = std::move(made);
    planned_ = std::move(wanted);
  }

  [[nodiscard]] std::vector<std::string> wanted_states() const {
    const std::vector<mf_tensor_info> outputs = model_.outputs();
    std::vector<std::string> names;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (request_.writes_state || std::ranges::count(pictures_, i, &PictureFiles::value_type::first) != 0)
        names.emplace_back(outputs[i].name);
    }
    return names;
  }

  void place_files(RunReport& report) {
    const std::string& folder = request_.output_folder;
    if (!folder.empty() && arrays_.empty()) {
      const bool needs_number = !sequence_.frames().empty() && !FramePattern(folder + "/x").has_placeholder();
      name_output_files(report.outputs, folder, needs_number ? ".####" : "");
      for (const NamedArray& output : report.outputs) arrays_.push_back(sequence_.output_for(output.file));
    }
    const std::vector<mf_tensor_info> declared = model_.outputs();
    for (const auto& [index, file] : pictures_)
      place_picture(request_, declared[index].name, sequence_.output_for(file).at(report.frame), report);
    for (size_t i = 0; i < arrays_.size(); ++i)
      check_output(report.outputs[i].file = arrays_[i].at(report.frame), report);
    for (const RunReport::Picture& picture : report.pictures) check_output(picture.file, report);
  }

  void check_output(const std::string& file, const RunReport& report) const {
    const OutputFile trial(file);
    if (!request_.replace_input && is_input(file, report)) refuse_as_an_input(file);
  }

  [[nodiscard]] bool is_input(const std::string& file, const RunReport& report) const {
    return is_among(files_read(request_.graph, report.inputs), file) || all_inputs_.is_replaced_by(file);
  }

  [[nodiscard]] RunReport write_files(RunReport report) const {
    write_outputs(report.outputs);
    for (RunReport::Picture& picture : report.pictures) {
      write_picture(request_, report.outputs[picture.output], look_of_first_picture(report.inputs),
                    is_input(picture.file, report), picture);
    }
    return report;
  }

  const RunRequest& request_;
  const Model& model_;
  std::vector<mf_tensor_info> inputs_;
  PictureFiles pictures_;
  std::vector<std::string> files_;  // For each input, as typed.
  Sequence sequence_;
  std::vector<FramePattern> sources_;
  std::vector<FramePattern> arrays_;  // The .npy file of each output.
  InputSet all_inputs_;
  std::optional<Device> device_;
  std::optional<Runner> runner_;
  std::vector<std::pair<Shape, Bytes>> planned_;  // What the runner was made for.
  RunSequenceReport report_;
  int64_t written_ = 0;
};

}  // namespace

int run_model(const RunRequest& request) {
  if (request.output_folder.empty() && request.pictures.empty())
    throw WrongCall("give --output-dir, --picture or both");
  set_exr_threads(request.device.threads);
  const Model model = open_model(request.graph.model);
  require_supported(model, request.graph.model);
  return ModelRun(request, model).run();
}

}  // namespace midframe::tool

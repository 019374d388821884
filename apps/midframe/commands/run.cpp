#include "commands/run.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "commands/json.h"
#include "commands/model_file.h"
#include "commands/progress.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "support/failure.h"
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

void protect_inputs(const RunRequest& request, const RunReport& report) {
  const std::vector<std::string> read = files_read(request.graph, report.inputs);
  for (const NamedArray& output : report.outputs) refuse_to_replace(read, output.file);
  for (const RunReport::Picture& picture : report.pictures) refuse_to_replace(read, picture.file);
}

PictureLook look_of_first_picture(const std::vector<NamedArray>& inputs) {
  for (const NamedArray& input : inputs) {
    if (input.look) return *input.look;
  }
  return {};
}

void write_picture(const RunRequest& request, const NamedArray& output, const PictureLook& look,
                   RunReport::Picture& entry) {
  const Picture picture = array_as_picture(output.array, require_writable_format(entry.file),
                                           settings_for(output.name, request.picture_settings), look);
  OutputFile(entry.file).commit(encode_image(picture.image));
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

}  // namespace

int run_model(const RunRequest& request) {
  if (request.output_folder.empty() && request.pictures.empty())
    throw WrongCall("give --output-dir, --picture or both");
  set_exr_threads(request.device.threads);
  const Model model = open_model(request.graph.model);
  require_supported(model, request.graph.model);
  const std::vector<mf_tensor_info> declared_outputs = model.outputs();
  const PictureFiles pictures = picture_files(request, declared_outputs);
  std::vector<NamedArray> inputs = gather_inputs(model, request.graph, request.size, Absent::kRefuse);

  const Device device = open_device(request.device);
  Runner runner = make_runner(device, model, request.graph, request.device.precision, inputs);
  RunReport report{.device = device.info(),
                   .inputs = std::move(inputs),
                   .outputs = allocate_outputs(runner),
                   .memory_bytes = runner.info().memory_bytes};
  for (const auto& [index, file] : pictures)
    place_picture(request, declared_outputs[index].name, file, report);
  if (!request.output_folder.empty()) place_outputs(report.outputs, request.output_folder);
  for (const RunReport::Picture& picture : report.pictures) const OutputFile trial(picture.file);
  if (!request.replace_input) protect_inputs(request, report);

  report.device_seconds = naming_failures(request.graph.model, [&] {
                            return with_progress("running", [&](mf_progress_fn progress, void* user) {
                              return runner.run(views_of(report.inputs), views_of(report.outputs),
                                                {.progress = progress, .progress_user = user});
                            });
                          }).device_seconds;
  report.device = device.info();  // A GPU may have given way to the CPU.

  write_outputs(report.outputs);
  for (RunReport::Picture& picture : report.pictures)
    write_picture(request, report.outputs[picture.output], look_of_first_picture(report.inputs), picture);
  if (request.json) {
    print_json(report);
  } else if (!request.quiet) {
    print_report(report);
  }
  return kExitSuccess;
}

}  // namespace midframe::tool

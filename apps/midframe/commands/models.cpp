#include "commands/models.h"

#include <midframe/midframe.h>

#include <algorithm>
#include <set>

#include "commands/json.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/interrupt.h"
#include "support/names.h"
#include "weights/download.h"
#include "weights/search.h"
#include "weights/store.h"

namespace midframe::tool {
namespace {

using Added = std::set<const StandardWeights*>;

// Both sources are pinned to the commits that the catalogue's hashes come from.
constexpr const char* kDenoiserFolder =
    "https://media.githubusercontent.com/media/RenderKit/oidn-weights/"
    "28883d1769d5930e13cf7f1676dd852bd81ed9e7";
constexpr const char* kArmRepository = "arm/neural-graphics-sdk-for-game-engines";
constexpr const char* kArmCommit = "dcbaf19b8f4c799a1bfd3c3ed6cc3ffc34cf3aeb";

constexpr Named<WeightsState> kStates[] = {{"present", WeightsState::kPresent},
                                           {"missing", WeightsState::kMissing},
                                           {"damaged", WeightsState::kDamaged}};

WeightsStore store_of(const ModelsRequest& request) {
  return WeightsStore(request.directory.empty() ? mf_weights_directory() : request.directory);
}

ModelsReport survey(const WeightsStore& store, const Added& added) {
  ModelsReport report{store.directory().string()};
  const auto entry_of = [&](const StandardWeights& weights) -> ModelsReport::Entry {
    return {&weights, name_of(store.state_of(weights), kStates), added.contains(&weights)};
  };
  for (const StandardWeights& weights : standard_weights()) report.entries.push_back(entry_of(weights));
  report.upscaler = entry_of(upscaler_model());
  return report;
}

std::string summary_of(const ModelsReport& report) {
  const auto present = std::ranges::count(report.entries, "present", &ModelsReport::Entry::state);
  return text(present, " of ", report.entries.size(), " denoiser weights files are in ", report.directory,
              "; the upscaler's model (", kUpscalerName, ") is ", report.upscaler.state);
}

void print_outcome(const ModelsRequest& request, const WeightsStore& store, const Added& added) {
  const ModelsReport report = survey(store, added);
  if (request.json) {
    print_json(report);
  } else {
    print_line(text("added ", added.size(), "; ", summary_of(report)));
    if (report.upscaler.added)
      print_line("The upscaler's model is Arm's, and not under Midframe's licence. " + upscaler_licence());
  }
}

// Returns whether the file held any. A folder may hold other networks too, but not a wrong file under a
// standard name.
bool import_file(const std::filesystem::path& path, const WeightsStore& store, Added& added) {
  const Bytes bytes = read_file(path, kMaxModelFileBytes);
  const std::vector<FoundWeights> found = find_standard_weights(bytes);
  if (found.empty() && find_weights_by_name(path.filename().string()) != nullptr) {
    fail(path.string(), ": does not have the SHA-256 of the standard file of that name");
  }
  for (const auto& [weights, content] : found) {
    if (store.state_of(*weights) == WeightsState::kPresent) continue;
    store.add(*weights, content);
    added.insert(weights);
  }
  return !found.empty();
}

// One bad file does not stop the others. Returns whether all went well.
bool import_source(const std::string& source, const WeightsStore& store, Added& added) {
  bool found_any = false;
  bool failed = false;
  for (const std::filesystem::path& path : naming_failures(source, [&] { return files_to_search(source); })) {
    stop_if_interrupted();
    try {
      found_any |= import_file(path, store, added);
    } catch (const Failure& failure) {
      print_error(failure.what());
      failed = true;
    }
  }
  if (!found_any && !failed) print_error(source + ": holds none of the standard weights");
  return found_any && !failed;
}

std::vector<const StandardWeights*> weights_named(const std::vector<std::string>& names) {
  std::vector<const StandardWeights*> chosen;
  for (const std::string& name : names) {
    chosen.push_back(find_weights_by_name(name));
    if (chosen.back() == nullptr)
      throw WrongCall(name + ": no standard weights have this name; see `models list`");
  }
  if (names.empty()) {
    for (const StandardWeights& weights : standard_weights()) chosen.push_back(&weights);
  }
  return chosen;
}

std::string address_of(const StandardWeights& weights, std::string folder) {
  if (folder.empty()) {
    folder = &weights != &upscaler_model() ? kDenoiserFolder
                                           : text("https://raw.githubusercontent.com/", kArmRepository, '/',
                                                  kArmCommit, "/sdk/src/backends/vk/data_graphs/nss");
  }
  return text(folder, folder.ends_with('/') ? "" : "/", weights.file_name);
}

}  // namespace

std::string upscaler_licence() {
  return text("See the licence and BinariesDisclaimer.txt at https://github.com/", kArmRepository, "/tree/",
              kArmCommit,
              " and the Arm AI Model Community License at https://huggingface.co/Arm/neural-super-sampling");
}

int run_models_list(const ModelsRequest& request) {
  const ModelsReport report = survey(store_of(request), {});
  if (request.json) {
    print_json(report);
    return kExitSuccess;
  }
  std::vector<TableRow> rows;
  rows.reserve(report.entries.size());
  for (const ModelsReport::Entry& entry : report.entries) {
    rows.push_back({std::string(entry.weights->file_name), megabytes(entry.weights->size), entry.state});
  }
  print_table("lrl", rows);
  print_line(summary_of(report));
  return kExitSuccess;
}

int run_models_import(const ModelsRequest& request) {
  const WeightsStore store = store_of(request);
  Added added;
  bool succeeded = true;
  for (const std::string& source : request.sources) succeeded &= import_source(source, store, added);
  print_outcome(request, store, added);
  return succeeded ? kExitSuccess : kExitFailedJob;
}

int run_models_fetch(const ModelsRequest& request) {
  const WeightsStore store = store_of(request);
  Added added;
  for (const StandardWeights* weights : weights_named(request.names)) {
    if (store.state_of(*weights) == WeightsState::kPresent) continue;
    const std::string url = address_of(*weights, request.base_url);
    ProgressBar progress{std::string(weights->file_name)};
    naming_failures(url, [&] { store.add(*weights, download(url, weights->size, progress)); });
    added.insert(weights);
  }
  print_outcome(request, store, added);
  return kExitSuccess;
}

}  // namespace midframe::tool

#include "support/output_file.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "support/failure.h"
#include "support/interrupt.h"

namespace midframe::tool {
namespace {

// Of one output, where other processes write it at the same time.
constexpr int kMaxWrites = 3;
constexpr std::string_view kTemporaryMark = ".midframe-";

// How the names of one output's temporary files begin. The output's own name might be too long for that.
std::string temporary_prefix(const std::filesystem::path& target) {
  return formatted("{}{:x}-", kTemporaryMark, std::hash<std::string>()(target.filename().string()));
}

// Random, because processes on several machines may share one folder.
std::string temporary_name(const std::filesystem::path& target) {
  std::random_device random;
  return formatted("{}{:x}{:x}.tmp", temporary_prefix(target), random(), random());
}

// What killed writers of `target` have left. A folder is listed once, since that is slow over a network.
std::vector<std::filesystem::path> find_leftovers(const std::filesystem::path& target) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::vector<std::filesystem::path>> temporaries_by_folder;
  const std::scoped_lock lock(mutex);
  const auto [known, is_new] = temporaries_by_folder.try_emplace(target.parent_path());
  std::vector<std::filesystem::path>& temporaries = known->second;
  if (is_new) {
    for_each_name_in(target.parent_path(), [&](const std::string& name) {
      if (name.starts_with(kTemporaryMark)) temporaries.push_back(target.parent_path() / name);
    });
  }
  std::vector<std::filesystem::path> leftovers;
  for (const std::filesystem::path& file : temporaries) {
    if (file.filename().string().starts_with(temporary_prefix(target))) leftovers.push_back(file);
  }
  return leftovers;
}

std::filesystem::path nearest_existing_folder(const std::filesystem::path& file) {
  std::filesystem::path folder = file.parent_path();
  while (folder.has_relative_path() && !path_exists(folder)) folder = folder.parent_path();
  return folder;
}

void remove_temporary(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::remove(system_path(file), ignored);
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)), target_(output_target(path_)) {
  // Through the path as typed too, so that the system can refuse a loop, or a link that it does not trust.
  refuse_what_must_not_be_replaced(path_);
  refuse_what_must_not_be_replaced(target_);
  temporary_ = nearest_existing_folder(target_) / temporary_name(target_);
  if (temporary_.parent_path() == target_.parent_path() && open_nameless()) return;
  // Only as a trial: kept through the long work, it would stay behind after a kill.
  open_named();
  discard();
  leftovers_ = find_leftovers(target_);
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::discard() {
  if (file_.is_open()) close_file(std::exchange(file_, {}));
  if (std::exchange(temporary_has_name_, false)) remove_temporary(temporary_);
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = last_file_error().message();
  fail(path_.string(), ": cannot write: ", cause);
}

// A rename needs only the folder's permission, and would replace a device or a read-only file too.
void OutputFile::refuse_what_must_not_be_replaced(const std::filesystem::path& file) const {
  std::error_code error;
  const std::filesystem::file_status existing = std::filesystem::status(system_path(file), error);
  if (error == std::errc::no_such_file_or_directory) return;
  if (error) fail(path_.string(), ": cannot write: ", error.message());
  if (is_directory(existing)) fail(path_.string(), ": cannot write: it is a folder");
  if (!is_regular_file(existing)) fail(path_.string(), ": cannot write: it is not a regular file");
  check(may_write(file));
}

bool OutputFile::open_nameless() {
  file_ = create_nameless_file(target_.parent_path());
  return file_.is_open();
}

void OutputFile::open_named() {
  file_ = create_file(temporary_);
  check(file_.is_open());
  temporary_has_name_ = true;
}

void OutputFile::write_temporary(ByteView content) {
  if (!file_.is_open()) {
    std::error_code error;
    std::filesystem::create_directories(system_path(target_.parent_path()), error);
    if (error) fail(path_.string(), ": cannot create its folder: ", error.message());
    temporary_ = target_.parent_path() / temporary_name(target_);
    if (!open_nameless()) open_named();
  }
  copy_access(target_, file_, temporary_);  // First, so that what was private is never open to others.
  check(write_and_flush(file_, content));
  stop_if_interrupted();
  if (!temporary_has_name_) check(give_name(file_, temporary_));
  temporary_has_name_ = true;
  check(close_file(std::exchange(file_, {})));
}

void OutputFile::commit(ByteView content) {
  for (int writes = 1;; ++writes) {
    write_temporary(content);
    if (rename_file(temporary_, target_)) break;
    // A faster writer of the same output may have taken this one's file for a leftover.
    check(last_file_error() == std::errc::no_such_file_or_directory && writes < kMaxWrites);
    discard();  // Windows gives the same error for a name that it does not allow.
  }
  temporary_has_name_ = false;
  for (const std::filesystem::path& leftover : leftovers_) remove_temporary(leftover);
}

std::error_code InputSet::add(const std::string& input) {
  std::error_code error;
  if (std::filesystem::path real = real_path(input, error); !error) real_paths_.insert(std::move(real));
  return error;
}

// The real path also has the stored letter case, on a file system that ignores case.
bool InputSet::is_replaced_by(const std::string& output) const {
  std::error_code error;
  return real_paths_.contains(real_path(output_target(output), error));
}

bool is_among(const std::vector<std::string>& inputs, const std::string& output) {
  const std::filesystem::path target = output_target(output);
  return std::ranges::any_of(inputs, [&](const std::string& input) {
    std::error_code error;
    return std::filesystem::equivalent(system_path(input), system_path(target), error);
  });
}

void refuse_as_an_input(const std::string& output, std::string_view remedy) {
  fail(output, ": the output is also an input; ", remedy);
}

void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output,
                       std::string_view remedy) {
  if (!output.empty() && is_among(inputs, output)) refuse_as_an_input(output, remedy);
}

}  // namespace midframe::tool

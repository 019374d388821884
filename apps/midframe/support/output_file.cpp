#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include <cerrno>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "support/failure.h"
#include "support/interrupt.h"

namespace midframe::tool {
namespace {

constexpr mode_t kModeBeforeUmask = 0666;
constexpr const char* kOwnDescriptors = "/proc/self/fd/";
// As many as Linux follows in one path.
constexpr int kMaxLinks = 40;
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
  if (is_new) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(known->first, error), end; entry != end;
         entry.increment(error)) {
      if (entry->path().filename().string().starts_with(kTemporaryMark))
        known->second.push_back(entry->path());
    }
  }
  std::vector<std::filesystem::path> leftovers;
  for (const std::filesystem::path& file : known->second) {
    if (file.filename().string().starts_with(temporary_prefix(target))) leftovers.push_back(file);
  }
  return leftovers;
}

std::filesystem::path nearest_existing_folder(const std::filesystem::path& file) {
  std::filesystem::path folder = file.parent_path();
  for (std::error_code error; folder.has_relative_path() && !std::filesystem::exists(folder, error);)
    folder = folder.parent_path();
  return folder;
}

// Without its access control list, a file would give its group what the list gave to any one user.
void copy_access_list([[maybe_unused]] const std::filesystem::path& from, [[maybe_unused]] int to) {
#ifdef __linux__
  constexpr const char* kAttribute = "system.posix_acl_access";
  Bytes list(XATTR_SIZE_MAX);
  if (const ssize_t size = getxattr(from.c_str(), kAttribute, list.data(), list.size()); size > 0) {
    fsetxattr(to, kAttribute, list.data(), size, 0);
  } else {
    fremovexattr(to, kAttribute);  // The folder may have given it one.
  }
#endif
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
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (std::exchange(temporary_has_name_, false)) unlink(temporary_.c_str());
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  fail(path_.string(), ": cannot write: ", cause);
}

// A rename needs only the folder's permission, and would replace a device or a read-only file too.
void OutputFile::refuse_what_must_not_be_replaced(const std::filesystem::path& file) const {
  struct stat existing = {};
  if (stat(file.c_str(), &existing) != 0) {
    check(errno == ENOENT);
    return;
  }
  if (S_ISDIR(existing.st_mode)) fail(path_.string(), ": cannot write: it is a folder");
  if (!S_ISREG(existing.st_mode)) fail(path_.string(), ": cannot write: it is not a regular file");
  check(access(file.c_str(), W_OK) == 0);
}

// A file with no name leaves nothing behind even when the process is killed. NFS and SMB have none.
bool OutputFile::open_nameless() {
#ifdef O_TMPFILE
  if (access(kOwnDescriptors, X_OK) == 0)
    descriptor_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kModeBeforeUmask);
#endif
  return descriptor_ >= 0;
}

void OutputFile::open_named() {
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kModeBeforeUmask);
  check(descriptor_ >= 0);
  temporary_has_name_ = true;
}

// Each step may fail: only root can give a file away, and some file systems have no owners or permissions.
void OutputFile::inherit_access() const {
  struct stat existing = {};
  if (stat(target_.c_str(), &existing) != 0) return;
  mode_t mode = existing.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  // Another group gets no more than everyone else had.
  if (fchown(descriptor_, static_cast<uid_t>(-1), existing.st_gid) != 0)
    mode &= S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO;
  copy_access_list(target_, descriptor_);
  fchmod(descriptor_, mode);
  std::ignore = fchown(descriptor_, existing.st_uid, static_cast<gid_t>(-1));
}

void OutputFile::write_temporary(ByteView content) {
  if (descriptor_ < 0) {
    std::error_code error;
    std::filesystem::create_directories(target_.parent_path(), error);
    if (error) fail(path_.string(), ": cannot create its folder: ", error.message());
    temporary_ = target_.parent_path() / temporary_name(target_);
    if (!open_nameless()) open_named();
  }
  inherit_access();  // First, so that what was private is never open to others.
  while (!content.empty()) {
    const ssize_t written = write(descriptor_, content.data(), content.size());
    check(written > 0);
    content = content.subspan(written);
  }
  check(fsync(descriptor_) == 0);
  stop_if_interrupted();
  if (!temporary_has_name_) {
    const std::string nameless = text(kOwnDescriptors, descriptor_);
    check(linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    temporary_has_name_ = true;
  }
  check(close(std::exchange(descriptor_, -1)) == 0);
}

void OutputFile::commit(ByteView content) {
  for (int writes = 1;; ++writes) {
    write_temporary(content);
    if (std::rename(temporary_.c_str(), target_.c_str()) == 0) break;
    // A faster writer of the same output may have taken this one's file for a leftover.
    check(errno == ENOENT && writes < kMaxWrites);
  }
  temporary_has_name_ = false;
  for (const std::filesystem::path& leftover : leftovers_) unlink(leftover.c_str());
}

// std::filesystem::weakly_canonical would stop at a dangling link.
std::filesystem::path output_target(const std::filesystem::path& path) {
  const std::filesystem::path whole = std::filesystem::absolute(path);
  std::deque<std::filesystem::path> rest(whole.begin(), whole.end());
  std::filesystem::path target;
  for (int links = 0; !rest.empty();) {
    const std::filesystem::path name = std::move(rest.front());
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    target = name == ".." ? target.parent_path() : target / name;
    std::error_code error;
    const std::filesystem::path link = std::filesystem::read_symlink(target, error);
    if (error || ++links > kMaxLinks) continue;
    target = target.parent_path();
    rest.insert(rest.begin(), link.begin(), link.end());
  }
  return target;
}

void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output,
                       std::string_view remedy) {
  if (output.empty()) return;
  const std::filesystem::path target = output_target(output);
  for (const std::string& input : inputs) {
    std::error_code error;
    if (std::filesystem::equivalent(input, target, error))
      fail(output, ": the output is also an input; ", remedy);
  }
}

}  // namespace midframe::tool

#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "support/failure.h"
#include "support/interrupt.h"

namespace midframe::tool {
namespace {

constexpr mode_t kModeBeforeUmask = 0666;
constexpr const char* kOwnDescriptors = "/proc/self/fd/";

// Random, because processes on several machines may share one folder.
std::string temporary_name() {
  std::random_device random;
  return text(".midframe-", std::hex, random(), random(), ".tmp");
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path_), error);
  if (error) fail(path_.string(), ": cannot write: ", error.message());
  temporary_ = target_.parent_path() / temporary_name();
  refuse_what_must_not_be_replaced();
  if (open_nameless()) return;
  // Only as a trial: kept through the long work, it would stay behind after a kill.
  open_named();
  discard();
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
void OutputFile::refuse_what_must_not_be_replaced() const {
  struct stat existing = {};
  if (stat(target_.c_str(), &existing) != 0) {
    check(errno == ENOENT);
    return;
  }
  if (S_ISDIR(existing.st_mode)) fail(path_.string(), ": cannot write: it is a folder");
  if (!S_ISREG(existing.st_mode)) fail(path_.string(), ": cannot write: it is not a regular file");
  check(access(target_.c_str(), W_OK) == 0);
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

void OutputFile::commit(ByteView content) {
  if (descriptor_ < 0) open_named();
  while (!content.empty()) {
    const ssize_t written = write(descriptor_, content.data(), content.size());
    check(written > 0);
    content = content.subspan(written);
  }
  // Keeping the permissions is a courtesy that some file systems cannot do, so it may fail.
  if (struct stat existing = {}; stat(target_.c_str(), &existing) == 0) {
    fchmod(descriptor_, existing.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  }
  check(fsync(descriptor_) == 0);
  stop_if_interrupted();
  if (!temporary_has_name_) {
    const std::string nameless = text(kOwnDescriptors, descriptor_);
    check(linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    temporary_has_name_ = true;
  }
  check(close(std::exchange(descriptor_, -1)) == 0);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_has_name_ = false;
}

void create_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(folder.string(), ": cannot create the folder: ", error.message());
}

void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output,
                       std::string_view remedy) {
  for (const std::string& input : inputs) {
    std::error_code error;
    if (std::filesystem::equivalent(input, output, error))
      fail(output, ": the output is also an input; ", remedy);
  }
}

}  // namespace midframe::tool

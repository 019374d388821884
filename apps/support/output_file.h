#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace midframe::tool {

// A file that appears whole or not at all. Failures name it.
class OutputFile {
 public:
  // Tries a temporary file in the same folder, so that an unwritable path fails before the long work.
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Writes, flushes to the disk and renames. Call it once.
  void commit(ByteView content);

 private:
  void check(bool succeeded) const;
  void refuse_what_must_not_be_replaced() const;
  bool open_nameless();
  void open_named();
  void discard();

  std::filesystem::path path_;
  std::filesystem::path target_;  // path_ with symbolic links followed
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  bool temporary_has_name_ = false;
};

// With its parents, unless it is there.
void create_folder(const std::filesystem::path& folder);

// Fails if the output is one of the inputs, any of which may be the only copy of a night's work.
void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output,
                       std::string_view remedy = "give --replace-input to write over it");

}  // namespace midframe::tool

#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/system.h"

namespace midframe::tool {

// A file that appears whole or not at all, with any folders that it needs. It takes over the owner, group and
// permissions of the file that it replaces, as far as the system allows. Failures name it.
class OutputFile {
 public:
  // Tries a temporary file, so that an unwritable path fails before the long work. Makes no folder yet.
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Writes, flushes to the disk and renames. Call it once.
  void commit(ByteView content);

 private:
  void check(bool succeeded) const;
  void refuse_what_must_not_be_replaced(const std::filesystem::path& file) const;
  bool open_nameless();
  void open_named();
  void write_temporary(ByteView content);
  void discard();

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::vector<std::filesystem::path> leftovers_;  // temporary files of earlier writers of this output
  NewFile file_;
  bool temporary_has_name_ = false;
};

// The files that a whole sequence reads: too many to compare with each output in turn, as is_among does.
class InputSet {
 public:
  // Returns why the file cannot be found, in which case it is left out.
  std::error_code add(const std::string& input);
  [[nodiscard]] bool is_replaced_by(const std::string& output) const;

 private:
  std::set<std::filesystem::path> real_paths_;
};

constexpr std::string_view kAllowReplacing = "give --replace-input to write over it";
[[noreturn]] void refuse_as_an_input(const std::string& output, std::string_view remedy = kAllowReplacing);
// Fails if the output is one of the inputs, any of which may be the only copy of a night's work.
void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output,
                       std::string_view remedy = kAllowReplacing);

// Whether writing the output would replace one of the inputs, under any name.
bool is_among(const std::vector<std::string>& inputs, const std::string& output);

}  // namespace midframe::tool

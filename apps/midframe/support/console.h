// Everything that the tool shows goes through here, so that names from files stay plain text.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace midframe::tool {

void print_line(std::string_view line);
void print_warning(std::string_view message);
void print_error(std::string_view message);

// `alignments` has an 'l' or an 'r' for each column.
using TableRow = std::vector<std::string>;
void print_table(std::string_view alignments, const std::vector<TableRow>& rows);

// Appears on standard error when that is a terminal and the work turns out to be long.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(double fraction);

 private:
  std::string label_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace midframe::tool

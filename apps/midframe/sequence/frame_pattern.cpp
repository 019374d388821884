#include "sequence/frame_pattern.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "support/interrupt.h"
#include "support/system.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

constexpr int kMaxWidth = 9;

struct Placeholder {
  size_t start = 0;
  size_t length = 0;
  int width = 1;  // 0 where it is open
};

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

// `opening`, then a width such as 4 or 04 or none, then `closing`.
std::optional<Placeholder> read_bracketed(std::string_view rest, std::string_view opening,
                                          std::string_view closing, int default_width) {
  if (!rest.starts_with(opening)) return std::nullopt;
  const size_t end = std::min(rest.find_first_not_of("0123456789", opening.size()), rest.size());
  if (!rest.substr(end).starts_with(closing)) return std::nullopt;
  if (end == opening.size()) return Placeholder{0, end + closing.size(), default_width};
  const int width = parse_number<int>(rest.substr(opening.size(), end - opening.size())).value_or(0);
  if (width < 1 || width > kMaxWidth) return std::nullopt;
  return Placeholder{0, end + closing.size(), width};
}

// The placeholder that `rest` begins with.
std::optional<Placeholder> read_placeholder(std::string_view rest) {
  const auto after = [&](size_t length) { return length < rest.size() ? rest[length] : '\0'; };
  if (rest[0] == '#' || rest[0] == '@') {
    const size_t length = std::min(rest.find_first_not_of(rest[0]), rest.size());
    // As in "take #2", "logo@2x" and "me@studio".
    const bool is_text = rest[0] == '#' ? is_decimal_digit(after(1)) : is_letter_or_digit(after(1));
    if (is_text) return std::nullopt;
    return Placeholder{0, length, static_cast<int>(length)};
  }
  if (rest.starts_with("%d") || rest.starts_with("%0")) return read_bracketed(rest, "%", "d", 1);
  if (rest.starts_with("${")) return read_bracketed(rest, "${F", "}", 1);
  if (rest.starts_with("$F")) {
    // $FF and $FPS are other variables of Houdini's.
    if (is_letter_or_digit(after(2)) && !is_decimal_digit(after(2))) return std::nullopt;
    return read_bracketed(rest, "$F", "", 1);
  }
  if (rest[0] != '<') return std::nullopt;
  const std::string token = lower_case(rest);
  return read_bracketed(token, token.starts_with("<frame") ? "<frame" : "<f", ">", 0);
}

std::optional<Placeholder> last_placeholder(std::string_view name) {
  std::optional<Placeholder> last;
  for (size_t i = 0; i < name.size();) {
    const std::optional<Placeholder> found = read_placeholder(name.substr(i));
    if (found) last = Placeholder{i, found->length, found->width};
    i += found ? found->length : 1;
  }
  return last;
}

// Such a placeholder turns up by chance in names like "C#" and "100%done".
bool may_be_text(std::string_view name, const Placeholder& placeholder) {
  const std::string_view spelling = name.substr(placeholder.start, placeholder.length);
  return spelling != name && (spelling.size() == 1 || spelling == "%d");
}

// From left to right.
std::vector<Placeholder> placeholders_of(const std::string& path) {
  std::vector<Placeholder> found;
  const std::vector<std::string_view> names = split(path, kPathSeparators);
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    std::optional<Placeholder> placeholder = last_placeholder(*name);
    if (!placeholder || (!found.empty() && may_be_text(*name, *placeholder))) continue;
    const auto start = static_cast<size_t>(name->data() - path.data());
    std::error_code error;
    if (name != names.rbegin() &&
        std::filesystem::is_directory(system_path(path.substr(0, start + name->size())), error))
      break;
    placeholder->start += start;
    found.insert(found.begin(), *placeholder);
  }
  return found;
}

struct NumberedName {
  int frame;
  std::string spelling;
};

// The entries of a folder whose paths are `before`, a number and `after`.
std::vector<NumberedName> list_numbered(const std::string& before, std::string_view after) {
  const size_t name_start = before.find_last_of(kPathSeparators) + 1;
  const std::string_view stem = std::string_view(before).substr(name_start);
  std::vector<NumberedName> found;
  for_each_name_in(before.substr(0, name_start) + ".", [&](const std::string& name) {
    stop_if_interrupted();
    if (name.size() <= stem.size() + after.size() || !name.starts_with(stem) || !name.ends_with(after))
      return;
    const std::string spelling = name.substr(stem.size(), name.size() - stem.size() - after.size());
    if (const std::optional<int> frame = parse_number<int>(spelling)) found.push_back({*frame, spelling});
  });
  return found;
}

// Whether both numbers are of one sequence, as 0999 and 999 each are with 1000, which fits either padding.
bool leads_up_to(std::string_view earlier, std::string_view later) {
  return later.find_first_of("123456789") == 0 &&
         (earlier.size() == later.size() || earlier.size() + 1 == later.size());
}

}  // namespace

FramePattern::FramePattern(const std::string& path) {
  size_t taken = 0;
  for (const Placeholder& placeholder : placeholders_of(path)) {
    fields_.push_back({path.substr(taken, placeholder.start - taken), placeholder.width});
    taken = placeholder.start + placeholder.length;
  }
  end_ = path.substr(taken);
}

FramePattern FramePattern::literal(const std::string& path) {
  FramePattern pattern;
  pattern.end_ = path;
  return pattern;
}

bool FramePattern::has_open_width() const { return std::ranges::count(fields_, 0, &Field::width) > 0; }

std::string FramePattern::spell(const Field& field, int frame) const {
  const std::string digits = std::to_string(std::abs(int64_t{frame}));
  const int width = field.width != 0 ? field.width : padding_.open_width;
  const int zeros = width - static_cast<int>(digits.size()) - (frame < 0 && padding_.counts_sign ? 1 : 0);
  return (frame < 0 ? "-" : "") + std::string(std::max(zeros, 0), '0') + digits;
}

std::string FramePattern::at(int frame) const {
  std::string path;
  for (const Field& field : fields_) path += field.before + spell(field, frame);
  return path + end_;
}

// A dangling link counts, so that its frame fails rather than goes unnoticed.
std::vector<int> FramePattern::existing(const std::vector<int>& frames) const {
  std::vector<int> found;
  std::ranges::copy_if(frames, std::back_inserter(found), [&](int frame) { return name_exists(at(frame)); });
  return found;
}

FramePattern::Matches FramePattern::match_files() {
  if (fields_.empty()) return {};
  const Field& first = fields_.front();
  const std::string& rest = fields_.size() > 1 ? fields_[1].before : end_;
  const std::string after = rest.substr(0, rest.find_first_of(kPathSeparators));
  const std::vector<NumberedName> names = list_numbered(first.before, after);
  std::vector<int> numbers(names.size());
  std::ranges::transform(names, numbers.begin(), &NumberedName::frame);
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());

  // The padding that the most files have.
  Matches matches{.frames = existing(numbers)};
  FramePattern trial = *this;
  for (int width = 1; width <= (has_open_width() ? kMaxWidth : 1); ++width) {
    for (const bool counts_sign : {true, false}) {
      if (matches.frames.size() == numbers.size()) break;
      trial.padding_ = {width, counts_sign};
      std::vector<int> frames = trial.existing(numbers);
      if (frames.size() <= matches.frames.size()) continue;
      matches.frames = std::move(frames);
      padding_ = trial.padding_;
    }
  }
  const std::string lowest = matches.frames.empty() ? "" : spell(first, matches.frames.front());
  for (const auto& [frame, spelling] : names) {
    if (spelling == spell(first, frame)) continue;
    matches.others.push_back(first.before + spelling + after);
    if (leads_up_to(spelling, lowest)) matches.frames.clear();
  }
  std::ranges::sort(matches.others);
  return matches;
}

void FramePattern::pad_like(const FramePattern& other) {
  padding_ = other.padding_;
  if (other.has_placeholder() && other.fields_.back().width != 0)
    padding_.open_width = other.fields_.back().width;
}

}  // namespace midframe::tool

// File names with a place for the frame number.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace midframe::tool {

// The placeholders are ####, @@@@, %04d, $F4, ${F4}, <f4> and <frame>, at any width. The last one in the
// file's name counts, and so does the last in the name of each folder that does not exist as typed.
class FramePattern {
 public:
  struct Matches {
    std::vector<int> frames = {};          // rising
    std::vector<std::string> others = {};  // files that would match with another padding
  };

  explicit FramePattern(const std::string& path);
  // Gives `path` for every frame, whatever it holds.
  static FramePattern literal(const std::string& path);

  [[nodiscard]] bool has_placeholder() const { return !fields_.empty(); }
  // Whether the padding is left to the files, as with <frame>.
  [[nodiscard]] bool has_open_width() const;
  [[nodiscard]] std::string at(int frame) const;

  // Lists the frames that exist, and takes from their names what the pattern leaves open: the width of
  // <frame>, and whether -3 in four digits is -003, as printf has it, or -0003. A pattern that
  // fits only the high frames of a sequence with another padding matches none.
  Matches match_files();
  // Takes the open width and the padding of negative numbers from another pattern.
  void pad_like(const FramePattern& other);

 private:
  struct Field {
    std::string before;
    int width;  // 0 where it is open
  };
  struct Padding {
    int open_width = 1;
    bool counts_sign = true;
  };

  FramePattern() = default;
  [[nodiscard]] std::string spell(const Field& field, int frame) const;
  [[nodiscard]] std::vector<int> existing(const std::vector<int>& frames) const;

  std::vector<Field> fields_;
  std::string end_;
  Padding padding_;
};

}  // namespace midframe::tool

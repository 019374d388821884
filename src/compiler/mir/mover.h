// Moves a tensor's elements into another tensor, and carries every view of them over.
#pragma once

#include <map>
#include <optional>

#include "compiler/mir/mir.h"

namespace mf {

// It points into the MIR's steps, so none may be added or erased while it lives.
class Mover {
 public:
  using Changes = std::vector<std::pair<Strided*, Strided>>;

  explicit Mover(Mir& mir);

  [[nodiscard]] size_t count_readers(int value);
  // The views that must change for the elements of `from` to lie where `to` is, in all steps but `ignored`.
  // Empty if a step cannot use its new view.
  std::optional<Changes> plan_move(const Strided& from, const Strided& to, const MirStep* ignored);
  void move(int from, int to, const Changes& changes);

 private:
  struct Use {
    MirStep* step;
    int input;  // -1 for the output.
  };

  Mir& mir_;
  int64_t budget_;
  std::map<int, std::vector<Use>> users_;
};

}  // namespace mf

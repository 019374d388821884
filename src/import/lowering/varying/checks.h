// What an operator asks of its operands, where only a run can tell whether it holds.
#pragma once

#include "import/lowering.h"
#include "import/lowering/varying/counts.h"

namespace mf::lowering {

class Checks {
 public:
  // The node that is being lowered.
  struct Subject {
    size_t number = 0;  // In the model.
    std::string title;
    // Scalars, all true in a run in which the node counts. A branch that is not taken runs all the same.
    Values conditions;
  };

  Checks(Emitter& g, Counts& counts, Intervals& intervals) : g_(g), counts_(counts), intervals_(intervals) {}

  // `holds` is 0 or 1. Where it is 0 whatever the data, this fails at once.
  void expect(Count holds, const std::string& complaint);
  void expect_equal(Count a, Count b, const std::string& complaint);
  // Each of the integers must be from `lowest` to `highest`, inclusive.
  void expect_within(ValueId integers, int64_t lowest, int64_t highest, const std::string& complaint);

  // 0, or else the code of the earliest node whose check fails.
  Count status();
  [[nodiscard]] const Complaints& complaints() const { return complaints_; }

  Subject subject;

 private:
  Emitter& g_;
  Counts& counts_;
  Intervals& intervals_;
  std::map<Count, int64_t> codes_;  // By what must hold.
  Complaints complaints_;
};

}  // namespace mf::lowering

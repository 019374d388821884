// Which bytes of one buffer are taken during which steps. Neither a long plan nor a wide one slows it down.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace mf {

// Steps run from 0 to `last_step`, and each span of them includes both its ends.
class Occupancy {
 public:
  explicit Occupancy(int last_step);

  void take(int first, int last, uint64_t offset, uint64_t bytes);
  // An offset from which `bytes` are free throughout: the lowest, unless hundreds of smaller gaps come first.
  [[nodiscard]] uint64_t find_gap(int first, int last, uint64_t bytes) const;

 private:
  // From start to end. Ranges that touch are merged.
  using Ranges = std::map<uint64_t, uint64_t>;

  // Two segment trees over the steps. What overlaps a span is either alive at its first step or born within
  // it.
  size_t leaves_;
  std::vector<Ranges> alive_;  // A node has what lives through all of its steps.
  std::vector<Ranges> born_;   // A node has what is born at any of its steps.
};

}  // namespace mf

// Counts the library's own calls of malloc on this thread, and can make one of them fail.
#pragma once

namespace mf::test {

class HostAllocations {
 public:
  // The allocation with this number, counted from 1, fails.
  explicit HostAllocations(int failing = 0);
  ~HostAllocations();
  HostAllocations(const HostAllocations&) = delete;
  HostAllocations& operator=(const HostAllocations&) = delete;

  [[nodiscard]] int count() const { return count_; }
  // Whether the next one succeeds.
  bool allows() { return ++count_ != failing_; }

 private:
  int failing_;
  int count_ = 0;
};

}  // namespace mf::test

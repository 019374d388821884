// The tensors that a network's outputs leave for its next job's inputs. Each tie has two buffers, the spares
// of its input and its output, which change places after each job.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "runtime/executable.h"
#include "runtime/history.h"

namespace mf {

class TiedState {
 public:
  // `tied` is Ports::tied, which outlives this.
  explicit TiedState(const std::vector<std::pair<int, int>>& tied) : tied_(tied) {}

  // For each new plan, on any thread. Nothing else here allocates device memory.
  void allocate(Executable& plan) const;
  [[nodiscard]] uint64_t bytes(const Executable& plan) const;

  // What the next job on this plan binds to a tied input or output.
  [[nodiscard]] const std::shared_ptr<Buffer>& buffer(Executable& plan, int binding) const;
  // Whether that job must first fill the inputs with zeros.
  [[nodiscard]] bool is_fresh(const Executable& plan) const { return !now_.has_content || !suits(plan); }

  // A job may take several recordings, and a reset between them is for the next job.
  void start_job() { is_reset_pending_ = false; }
  void use_in(uint64_t frame) const;
  void advance(const std::shared_ptr<Executable>& plan);
  // Takes back the latest job, once it is known to have failed.
  void take_back();
  void reset();

  [[nodiscard]] History history(const std::shared_ptr<Executable>& plan);

 private:
  struct Place {
    std::shared_ptr<Executable> holder;  // The plan whose buffers have the state.
    bool is_swapped = false;
    bool has_content = false;
  };

  // Whether the plan's state has the shapes of the holder's.
  [[nodiscard]] bool suits(const Executable& plan) const;

  const std::vector<std::pair<int, int>>& tied_;
  Place now_;
  bool had_content_ = false;  // On the same plan, before the latest job.
  bool is_reset_pending_ = false;
  uint64_t version_ = 0;
};

}  // namespace mf

// Packed weights, held once for all executors of the same network. They are several times the file's size.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/cpu/packed_weights.h"
#include "base/fork.h"

namespace mf::cpu {

// For executors with one kernel set. Safe to use from several threads.
class SharedWeights {
 public:
  // Packs them, unless a live executor's plan has the same convolutions.
  std::shared_ptr<const Memory> get(const std::shared_ptr<const Plan>& plan, const ConvTable& table,
                                    Team& team);

 private:
  struct Packed {
    std::shared_ptr<const Plan> plan;
    Memory memory;
  };
  struct Known {
    std::mutex mutex;
    std::vector<std::weak_ptr<const Packed>> entries;
  };

  PerProcess<Known> known_;
};

}  // namespace mf::cpu

#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/cpu/memory.h"
#include "backends/cpu/team.h"
#include "backends/cpu/winograd.h"
#include "base/fork.h"

namespace mf::cpu {

struct PackedConv {
  ConvLayout layout;
  size_t weights_offset;  // In floats, from the start of the packed weights.
};

// The layouts of all of a plan's convolutions, and the memory that they need.
struct ConvTable {
  ConvTable(const Plan& plan, PanelShape shape);

  std::vector<std::optional<PackedConv>> steps;
  size_t packed_floats = 0;
  size_t scratch_floats = 0;  // For each worker.
};

Memory pack_weights(const Plan& plan, const ConvTable& table, Team& team);

// Packed weights, held once for all executors of the same network. They are several times the file's size.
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

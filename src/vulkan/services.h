#pragma once

#include <memory>

#include "vulkan/pipelines.h"
#include "vulkan/transfers.h"

namespace mf::vulkan {

// What an open device shares with the things made from it.
struct Services {
  std::shared_ptr<const Context> context;
  std::shared_ptr<Pipelines> pipelines;
  std::shared_ptr<Transfers> transfers;
};

}  // namespace mf::vulkan

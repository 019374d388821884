#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "vulkan/pipelines.h"
#include "vulkan/transfers.h"

namespace mf::vulkan {

// The host's working memory, which all plans share.
struct Scratch {
  Reach reach;
  std::mutex mutex;                         // Held through a blocking run.
  std::atomic<const void*> user = nullptr;  // Whose results are in it.
};

// What an open device shares with the things made from it.
struct Services {
  std::shared_ptr<const Context> context;
  std::shared_ptr<Pipelines> pipelines;
  std::shared_ptr<Transfers> transfers;
  std::shared_ptr<Scratch> scratch;  // Null unless the host gave some.
};

}  // namespace mf::vulkan

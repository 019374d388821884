#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "vulkan/pipelines.h"
#include "vulkan/transfers.h"

namespace mf::vulkan {

// The host's working memory, which all plans share.
struct Scratch {
  Reach reach;
  std::mutex mutex;                         // Held through a blocking run.
  std::atomic<const void*> user = nullptr;  // Whose results are in it.
};

// Memory that a runner needs only during a blocking run.
struct Workspace {
  std::vector<std::optional<Memory>> buffers;  // A plan's, unless it has its own.
  std::vector<std::optional<Memory>> copies;   // Of host images and tensors, by binding.
};
using WorkspacePool = MemoryPool<Workspace>;

// What an open device shares with the things made from it.
struct Services {
  std::shared_ptr<const Context> context;
  std::shared_ptr<Pipelines> pipelines;
  std::shared_ptr<Transfers> transfers;
  std::shared_ptr<Scratch> scratch;          // Null unless the host gave some.
  std::shared_ptr<WorkspacePool> workspace;  // Null unless runners share their memory.
};

}  // namespace mf::vulkan

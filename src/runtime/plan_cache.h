// The executables of one graph at its several sizes, and the policy that says which serves a size.
#pragma once

#include <functional>
#include <optional>

#include "compiler/planner.h"
#include "runtime/executable.h"
#include "runtime/shape_cache.h"

namespace mf {

// What an effect tells the runtime. Its functions may run on any thread, and for different sizes at once.
struct Recipe {
  std::function<Graph(Extent size)> build_graph;
  // The type in which the graph's blocked tensors are to be held.
  std::function<ElementType(const Graph&)> blocked_type;
  StepOptions steps;
  uint64_t max_memory_bytes = 0;  // 0: no bound.
  // For a device that has run out of memory this many times: each time the working memory is halved, as far
  // as tiles allow. Compiling fails with Fault::kUnsupported once they cannot get smaller.
  int memory_halvings = 0;

  // Whether the graph goes from images to images of the job's size. Its jobs can then be sliced, and unless
  // it has steps on tensors, whose kernels are chosen for their shapes, a plan serves every smaller size too.
  bool is_tiled = false;
  // Sizes below the first, the largest first, that are compiled at once. A job takes the smallest that holds
  // it.
  std::optional<std::vector<Extent>> ladder;
  // Called with each new executable, before any job can see it.
  std::function<void(Executable&)> equip = [](Executable& /*made*/) {};
};

// prepare(), get() and forget() may be called from any thread, and find() from one at a time.
class PlanCache {
 public:
  PlanCache(std::shared_ptr<Device> device, Extent first_size, Recipe recipe);

  [[nodiscard]] Device& device() const { return *device_; }
  // The first and those of the ladder. They are never evicted.
  [[nodiscard]] std::span<const std::shared_ptr<Executable>> pinned() const { return pinned_; }
  [[nodiscard]] Executable& first() const { return *pinned_[0]; }
  [[nodiscard]] bool shrinks() const { return shrinks_; }

  // Other sizes than the pinned ones' need a device that has frames.
  void prepare(Extent size, bool waits);
  std::shared_ptr<Executable> get(Extent size);
  // Destroys a plan that has turned out to be invalid, before another can take over its buffers.
  void forget(Extent size);
  // Neither allocates nor waits. Gives null, and asks for a build, while there is none for the size.
  std::shared_ptr<Executable> find(Extent size);

 private:
  [[nodiscard]] std::shared_ptr<Executable> compile(Extent size, const Executable* sibling) const;
  [[nodiscard]] std::shared_ptr<Executable> find_pinned(Extent size) const;
  void build_ahead(Extent size, const Executable* serving);

  std::shared_ptr<Device> device_;
  Recipe recipe_;
  std::vector<std::shared_ptr<Executable>> pinned_;
  bool shrinks_ = false;
  Extent latest_size_;
  Extent requested_size_;  // Of the latest plan that find() asked for.
  std::atomic<bool> is_short_of_memory_ =
      false;  // A build has found no room, so later ones leave none to grow.
  std::optional<ShapeCache> others_;
};

}  // namespace mf

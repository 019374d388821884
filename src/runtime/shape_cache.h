// Plans by image size: a bounded number, of which the least recently used goes first.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/rect.h"
#include "runtime/frame_timeline.h"

namespace mf {

struct ShapeCacheOptions {
  size_t capacity = 4;
  // Whether a thread serves requests. Without one they wait for get(), and prepare() always waits.
  bool builds_in_background = false;
  // Whether a plan also serves every size that fits inside its own. It then replaces the plans for those.
  bool serves_smaller_sizes = false;
};

// Safe to use from several threads. Its lock is never held while a plan is built or destroyed. An evicted
// plan lives on for whoever still holds it.
class ShapeCache {
 public:
  using Built = std::shared_ptr<InFrames>;
  // May run on any thread, and for different sizes at once. So that it can use its owner's members, the cache
  // is the last of them.
  using Build = std::function<Built(Extent)>;

  ShapeCache(Build build, const ShapeCacheOptions& options);
  // Waits for builds that have started, and drops the other requests.
  ~ShapeCache();
  ShapeCache(const ShapeCache&) = delete;
  ShapeCache& operator=(const ShapeCache&) = delete;

  // Has a plan for `size` built on the cache's thread, unless one that serves `enough` is there or on its
  // way. Says whether it does. Of more requests than the cache can hold, the oldest are dropped. Neither
  // allocates nor waits.
  bool request(Extent size, Extent enough);
  void request(Extent size) { request(size, size); }
  void prepare(Extent size, bool waits) {
    waits || !options_.builds_in_background ? static_cast<void>(get(size)) : request(size);
  }

  // Builds on this thread, or waits for the build that another has started.
  Built get(Extent size);
  // Null where there is none yet. Neither allocates nor waits. Fails, once, as a requested build did.
  Built find(Extent size);
  // Destroys the plan that serves this size, if there is one. It may have been built with room to grow.
  void remove(Extent size);

 private:
  struct Entry {
    Extent size;
    Built plan;
  };

  [[nodiscard]] bool serves(Extent built, Extent wanted) const;
  [[nodiscard]] bool any_serves(const std::vector<Extent>& sizes, Extent wanted) const;
  Built look_up(Extent size);
  Built build(Extent size, std::unique_lock<std::mutex>& lock);
  void insert(Entry entry, std::vector<Entry>& evicted);
  void serve_requests();

  Build build_;
  ShapeCacheOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Entry> entries_;    // The most recently used is last.
  std::vector<Extent> requests_;  // So is the latest.
  std::vector<Extent> building_;
  // The latest failure in the background, until someone asks for that size.
  Extent failed_size_;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::thread builder_;
};

}  // namespace mf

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

namespace mf {

struct ShapeCacheOptions {
  size_t capacity = 4;
  // Whether a thread serves requests. Without one they wait for get(), and prepare() always waits.
  bool builds_in_background = false;
  // Whether a plan also serves every size that fits inside its own. It then replaces the plans for those.
  bool serves_smaller_sizes = false;
};

// Safe to use from several threads. Its lock is never held while a plan is built or destroyed.
class UntypedShapeCache {
 public:
  using Build = std::function<std::shared_ptr<void>(Extent)>;

  UntypedShapeCache(Build build, const ShapeCacheOptions& options);
  ~UntypedShapeCache() { stop(); }
  UntypedShapeCache(const UntypedShapeCache&) = delete;
  UntypedShapeCache& operator=(const UntypedShapeCache&) = delete;

  // Has a plan for `size` built on the cache's thread, unless one that serves `enough` is there or on its
  // way. Says whether it does. Of more requests than the cache can hold, the oldest are dropped. Neither
  // allocates nor waits.
  bool request(Extent size, Extent enough);
  void request(Extent size) { request(size, size); }
  void prepare(Extent size, bool waits) {
    waits || !options_.builds_in_background ? static_cast<void>(get_untyped(size)) : request(size);
  }

 protected:
  struct Entry {
    Extent size;
    std::shared_ptr<void> plan;
  };

  // Waits for builds that have started, and drops the other requests. Returns what is left.
  const std::vector<Entry>& stop();
  std::shared_ptr<void> get_untyped(Extent size);
  std::shared_ptr<void> find_untyped(Extent size);
  std::shared_ptr<void> take_untyped(Extent size);

 private:
  [[nodiscard]] bool serves(Extent built, Extent wanted) const;
  [[nodiscard]] bool any_serves(const std::vector<Extent>& sizes, Extent wanted) const;
  std::shared_ptr<void> look_up(Extent size);
  std::shared_ptr<void> build(Extent size, std::unique_lock<std::mutex>& lock);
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

// `build` may run on any thread, and for different sizes at once. So that it can use its owner's members,
// the cache is the last of them. An evicted plan lives on for whoever still holds it.
template <class Built>
class ShapeCache : public UntypedShapeCache {
 public:
  using UntypedShapeCache::UntypedShapeCache;

  // Builds on this thread, or waits for the build that another has started.
  std::shared_ptr<Built> get(Extent size) { return std::static_pointer_cast<Built>(get_untyped(size)); }
  // Null where there is none yet. Neither allocates nor waits. Fails, once, as a requested build did.
  std::shared_ptr<Built> find(Extent size) { return std::static_pointer_cast<Built>(find_untyped(size)); }
  // Removes the plan that serves this size, if there is one. It may have been built with room to grow.
  std::shared_ptr<Built> take(Extent size) { return std::static_pointer_cast<Built>(take_untyped(size)); }
  // Before destruction: ends all building, and visits each plan.
  template <class Visit>
  void close(const Visit& visit) {
    for (const Entry& entry : stop()) visit(*static_cast<Built*>(entry.plan.get()));
  }
};

}  // namespace mf

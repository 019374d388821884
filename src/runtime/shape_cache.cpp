#include "runtime/shape_cache.h"

#include <algorithm>
#include <utility>

namespace mf {

ShapeCache::ShapeCache(Build build, const ShapeCacheOptions& options)
    : build_(std::move(build)), options_(options) {
  entries_.reserve(options_.capacity);
  requests_.reserve(options_.capacity);
  if (options_.builds_in_background) builder_ = std::thread([this] { serve_requests(); });
}

ShapeCache::~ShapeCache() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return building_.empty(); });
  lock.unlock();
  if (builder_.joinable()) builder_.join();
  for (const Entry& entry : entries_) entry.plan->defer_destruction(false);
}

bool ShapeCache::serves(Extent built, Extent wanted) const {
  return options_.serves_smaller_sizes ? built.holds(wanted) : built == wanted;
}

bool ShapeCache::any_serves(const std::vector<Extent>& sizes, Extent wanted) const {
  return std::ranges::any_of(sizes, [&](Extent size) { return serves(size, wanted); });
}

ShapeCache::Built ShapeCache::look_up(Extent size) {
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [&](const Entry& entry) { return serves(entry.size, size); });
  if (found == entries_.rend()) return nullptr;
  std::rotate(found.base() - 1, found.base(), entries_.end());
  return entries_.back().plan;
}

ShapeCache::Built ShapeCache::find(Extent size) {
  const std::scoped_lock lock(mutex_);
  Built plan = look_up(size);
  if (!plan && failure_ && serves(failed_size_, size)) std::rethrow_exception(std::exchange(failure_, {}));
  return plan;
}

bool ShapeCache::request(Extent size, Extent enough) {
  const std::scoped_lock lock(mutex_);
  if (look_up(enough) || any_serves(building_, enough) || any_serves(requests_, enough)) return false;
  if (failure_ && serves(failed_size_, enough)) return false;
  if (requests_.size() == options_.capacity) requests_.erase(requests_.begin());
  requests_.push_back(size);
  changed_.notify_all();
  return true;
}

ShapeCache::Built ShapeCache::get(Extent size) {
  std::unique_lock lock(mutex_);
  for (;; changed_.wait(lock)) {
    if (Built plan = look_up(size)) return plan;
    if (any_serves(building_, size)) continue;
    // A request that will do, and that the cache's thread has not begun, is built here in place of a second
    // plan.
    const auto requested = std::ranges::find_if(requests_, [&](Extent other) { return serves(other, size); });
    if (requested != requests_.end()) {
      size = *requested;
      requests_.erase(requested);
    }
    return build(size, lock);
  }
}

void ShapeCache::remove(Extent size) {
  Built plan;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return serves(entry.size, size); });
  if (found == entries_.end()) return;
  plan = std::move(found->plan);
  plan->defer_destruction(false);
  entries_.erase(found);
}

ShapeCache::Built ShapeCache::build(Extent size, std::unique_lock<std::mutex>& lock) {
  std::vector<Entry> evicted;
  evicted.reserve(options_.capacity);
  building_.push_back(size);
  lock.unlock();
  Built plan;
  std::exception_ptr failure;
  try {
    plan = build_(size);
    plan->defer_destruction(true);  // A recording may be the last to hold it.
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (plan) {
    insert({size, plan}, evicted);
    lock.unlock();
    evicted.clear();
    lock.lock();
  }
  building_.erase(std::ranges::find(building_, size));
  changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return plan;
}

void ShapeCache::insert(Entry entry, std::vector<Entry>& evicted) {
  for (Entry& other : entries_) {
    if (serves(entry.size, other.size)) evicted.push_back(std::move(other));
  }
  std::erase_if(entries_, [](const Entry& other) { return !other.plan; });
  if (entries_.size() == options_.capacity) {
    evicted.push_back(std::move(entries_.front()));
    entries_.erase(entries_.begin());
  }
  if (serves(entry.size, failed_size_)) failure_ = nullptr;
  entries_.push_back(std::move(entry));
}

// The latest request goes first: while a window is dragged, the others are already out of date.
void ShapeCache::serve_requests() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return is_closing_ || !requests_.empty(); });
    if (is_closing_) return;
    const Extent size = requests_.back();
    requests_.pop_back();
    if (look_up(size) || any_serves(building_, size)) continue;
    try {
      build(size, lock);
    } catch (...) {
      failed_size_ = size;
      failure_ = std::current_exception();
    }
  }
}

}  // namespace mf

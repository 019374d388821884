// What a GPU device says about itself: what it can do, and what it holds.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace mf {

struct Capability {
  const char* name;
  std::string obstacle;  // Empty if it is available.
};

// From kPipelines on, a device shares them between its objects.
enum class Resource {
  kPlans,
  kDeviceMemory,
  kHostMemory,
  kImages,
  kDescriptorPools,
  kQueryPools,
  kOtherObjects,
  kPipelines,
  kSharedMemory,
  kSharedObjects
};
constexpr std::array kResourceNames{
    "plans",       "device memory", "host memory", "images",        "descriptor pools",
    "query pools", "other objects", "pipelines",   "shared memory", "shared objects"};

struct Tally {
  uint64_t created = 0;
  uint64_t destroyed = 0;
  uint64_t pending = 0;
  uint64_t peak = 0;

  [[nodiscard]] uint64_t live() const { return created - destroyed; }
};

struct KindTally {
  Tally objects;
  Tally bytes;
};
using Snapshot = std::array<KindTally, kResourceNames.size()>;

// Everything that one device holds. Safe to use from several threads.
class ResourceTracker {
 public:
  [[nodiscard]] Snapshot snapshot() const;

 private:
  friend class ResourceGroup;
  mutable std::mutex mutex_;
  Snapshot totals_;
};

// The share of one owner, such as a plan, whose resources become pending together.
class ResourceGroup {
 public:
  ResourceGroup(std::shared_ptr<ResourceTracker> tracker, bool is_shared)
      : tracker_(std::move(tracker)), is_shared_(is_shared) {}

  [[nodiscard]] const std::shared_ptr<ResourceTracker>& tracker() const { return tracker_; }
  void add(Resource kind, uint64_t bytes) noexcept;
  void remove(Resource kind, uint64_t bytes) noexcept;
  // Nothing is added afterwards.
  void note_pending() noexcept;

 private:
  [[nodiscard]] size_t index_of(Resource kind) const;

  std::shared_ptr<ResourceTracker> tracker_;
  bool is_shared_;
  bool is_pending_ = false;
  Snapshot own_;
};

// Counts one resource in a ResourceGroup for as long as this lives. The group lives longer.
class Counted {
 public:
  Counted() = default;
  Counted(ResourceGroup& resources, Resource kind, uint64_t bytes = 0)
      : resources_(&resources, {kind, bytes}) {
    resources.add(kind, bytes);
  }

 private:
  struct Remove {
    Resource kind;
    uint64_t bytes;
    void operator()(ResourceGroup* resources) const { resources->remove(kind, bytes); }
  };
  std::unique_ptr<ResourceGroup, Remove> resources_;
};

struct Diagnostics {
  std::vector<Capability> capabilities;
  std::shared_ptr<ResourceTracker> tracker;
};

}  // namespace mf

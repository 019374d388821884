#include "runtime/plan_cache.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/planning_pause.h"

namespace mf {
namespace {

// A window's edge must cross this much of the image before a plan is outgrown, and the next is started at
// half way: about 100 pixels for a build of 50 ms, and a quarter more memory for each side that grew.
constexpr double kHeadroom = 0.25;

int with_room(int side, double share) {
  return std::min(round_up(static_cast<int>(side * (1 + share)), kTileMultiple), kMaxImageSide);
}

// A tensor that only image operators use is theirs to lay out, for each job's size.
bool has_tensor_steps(const Plan& plan) {
  return std::ranges::any_of(plan.steps, [](const Step& step) {
    return std::holds_alternative<TensorStep>(step.operation) ||
           std::holds_alternative<PackStep>(step.operation) ||
           std::holds_alternative<UnpackStep>(step.operation);
  });
}

void plan_smaller_tiles(Plan& plan, TileLimits limits, int halvings) {
  plan_tiles(plan, limits);
  for (; halvings > 0; --halvings) {
    const uint64_t before = plan.working_bytes();
    limits.max_working_bytes = before / 2;
    plan_tiles(plan, limits);
    if (plan.working_bytes() >= before) fail(Fault::kUnsupported, "there are no smaller tiles");
  }
}

}  // namespace

PlanCache::PlanCache(std::shared_ptr<Device> device, Extent first_size, Recipe recipe)
    : device_(std::move(device)), recipe_(std::move(recipe)) {
  pinned_.push_back(compile(first_size, nullptr));
  for (const Extent size : recipe_.ladder.value_or(std::vector<Extent>()))
    pinned_.push_back(compile(size, &first()));
  shrinks_ = recipe_.is_tiled && !has_tensor_steps(first().plan());
  if (device_->frames() == nullptr || recipe_.ladder) {
    recipe_.build_graph = nullptr;  // It may hold the weights.
    return;
  }
  const FrameLimits& limits = device_->frames()->limits();
  others_.emplace([this](Extent size) { return compile(size, &first()); },
                  ShapeCacheOptions{limits.plans, limits.builds_in_background, shrinks_});
}

std::shared_ptr<Executable> PlanCache::compile(Extent size, const Executable* sibling) const {
  std::vector<Shape> shapes;
  Plan plan;
  {
    const Graph graph = recipe_.build_graph(size);
    for (const auto* ids : {&graph.inputs(), &graph.outputs()}) {
      for (const ValueId id : *ids) shapes.push_back(graph.value(id).shape);
    }
    const auto make = [&] {
      return plan_steps(graph, device_->target(recipe_.blocked_type(graph)), recipe_.steps);
    };
    PlanningPause* pause = sibling == nullptr ? PlanningPause::current : nullptr;
    plan = pause != nullptr ? pause->take(shapes, make) : make();
  }
  TileLimits limits;
  if (sibling != nullptr) limits.existing_buffers = sibling->executor().shared_buffer_bytes();
  if (const uint64_t most = recipe_.max_memory_bytes; most != 0)
    limits.max_working_bytes = most - std::min(most, device_->fixed_bytes(plan));
  if (recipe_.is_tiled) {
    plan.may_use_scratch = !has_tensor_steps(plan);  // Tensors live from one slice of a job to the next.
    const FrameTimeline* frames = device_->frames();
    if (frames != nullptr && frames->limits().scratch_bytes != 0 && plan.may_use_scratch)
      limits.max_working_bytes = std::min(limits.max_working_bytes, frames->limits().scratch_bytes);
  }
  plan_smaller_tiles(plan, limits, recipe_.memory_halvings);
  auto made = std::make_unique<Executable>(*device_, std::move(plan), size, std::move(shapes), sibling);
  if (sibling == nullptr || made->state_bytes() > sibling->state_bytes()) made->allocate_state();
  recipe_.equip(*made);
  return device_->frames() != nullptr ? device_->frames()->guard(std::move(made)) : std::move(made);
}

std::shared_ptr<Executable> PlanCache::find_pinned(Extent size) const {
  const auto found =
      std::find_if(pinned_.rbegin(), pinned_.rend(), [&](const std::shared_ptr<Executable>& pinned) {
        return shrinks_ || recipe_.ladder ? pinned->size().holds(size) : pinned->size() == size;
      });
  return found != pinned_.rend() ? *found : nullptr;
}

void PlanCache::prepare(Extent size, bool waits) {
  if (!find_pinned(size)) others_->prepare(size, waits);
}

std::shared_ptr<Executable> PlanCache::get(Extent size) {
  const std::shared_ptr<Executable> pinned = find_pinned(size);
  return pinned ? pinned : std::static_pointer_cast<Executable>(others_->get(size));
}

void PlanCache::forget(Extent size) {
  is_short_of_memory_ = true;
  others_->remove(size);
}

std::shared_ptr<Executable> PlanCache::find(Extent size) {
  std::shared_ptr<Executable> found = find_pinned(size);
  if (!found) {
    try {
      found = std::static_pointer_cast<Executable>(others_->find(size));
    } catch (const Error& error) {
      if (error.fault() == Fault::kOutOfMemory || error.fault() == Fault::kUnsupported)
        is_short_of_memory_ = true;
      throw;
    } catch (const std::bad_alloc&) {
      is_short_of_memory_ = true;
      throw;
    }
    build_ahead(size, found.get());
  }
  latest_size_ = size;
  return found;
}

void PlanCache::build_ahead(Extent size, const Executable* serving) {
  if (!shrinks_ || is_short_of_memory_) {
    others_->request(size);
    return;
  }
  // A host that prepares its own sizes knows best.
  if (serving != nullptr && serving->size() != requested_size_) return;
  const Extent has = (serving != nullptr ? *serving : first()).size();
  const auto next = [&](int side, int before, int limit) {
    const bool is_closing_in = serving != nullptr && side > before && with_room(side, kHeadroom / 2) > limit;
    // A side with room to spare gives some back, or a wide window and then a tall one would make a huge plan.
    return side > limit || is_closing_in ? with_room(side, kHeadroom)
                                         : std::min(limit, with_room(side, kHeadroom));
  };
  const Extent wanted{next(size.width, latest_size_.width, has.width),
                      next(size.height, latest_size_.height, has.height)};
  // While one that will do is on its way, a larger one need not follow for each pixel of a drag.
  if (others_->request(wanted, serving != nullptr ? wanted : size)) requested_size_ = wanted;
}

}  // namespace mf

// What Midframe knows of particular vendors, drivers and chips, beyond what Vulkan reports.
#pragma once

#include "backends/gpu/vulkan/adapter.h"

namespace mf::vulkan {

// Sets those of the adapter's fields that depend on its maker. `is_on_graphics_queue` is of its queue family.
void note_quirks(Adapter& adapter, VkDriverId driver, bool is_on_graphics_queue);

// The subgroup size for matrices, where there is a choice.
uint32_t preferred_lanes(const Adapter& adapter);

// Whether the matrices that it offers are real ones. Its features and its subgroup size have been read.
bool has_matrix_units(const InstanceFunctions& vk, const Adapter& adapter);

// Whether an instance must be kept for good, since the loader unloads a driver with its last one.
bool must_stay_loaded(const Adapter& adapter);

}  // namespace mf::vulkan

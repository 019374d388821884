// What the operating system says of this machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace mf {

std::string processor_name();

// 0 where unknown.
uint64_t physical_memory_bytes();

// The cores that this process may use, by its main thread's affinity mask and its control groups' quotas.
int usable_cores();

// A thread inherits its creator's mask, and renderers pin their threads. This gives it the main thread's.
void unpin_this_thread();

// The tightest CPU quota, rounded up to whole cores, on the control groups that the file `membership`
// lists and on their ancestors. Reads versions 1 and 2, mounted at `root`.
std::optional<int> control_group_cores(const std::filesystem::path& membership,
                                       const std::filesystem::path& root);

}  // namespace mf

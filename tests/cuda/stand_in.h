// What the two halves of the stand-in share. It is one library, loaded both as CUDA's driver and as Vulkan's
// loader, so that memory and semaphores can pass between the two on a software GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#define STAND_IN_API extern "C" __attribute__((visibility("default")))

namespace stand_in {

// What a file descriptor stands for.
struct Shared {
  std::byte* memory = nullptr;
  size_t bytes = 0;
  std::function<void(uint64_t)> signal;
  std::function<void(uint64_t)> wait;
};

void offer(int descriptor, const Shared& shared);
// Each offer can be taken once.
std::optional<Shared> take(int descriptor);

}  // namespace stand_in

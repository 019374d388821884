#pragma once

#include <cstddef>
#include <functional>

#include "base/thread_pool.h"

namespace mf {

#ifdef __EMSCRIPTEN__
constexpr bool kHasThreads = false;  // They would need a page that is isolated across origins.
#else
constexpr bool kHasThreads = true;
#endif

// Calls task(i) for each i below count, for slow one-off work such as compiling. It runs on the host's job
// system or else on short-lived threads: at most `threads`, where 0 stands for every usable core. Rethrows a
// task's failure once all have ended.
void parallel_for(size_t count, int threads, const ThreadPool::HostLoop& host,
                  const std::function<void(size_t)>& task);

}  // namespace mf

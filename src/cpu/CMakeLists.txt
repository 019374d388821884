# Highway is used as headers only, so its library is not linked.
find_path(MIDFRAME_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

add_library(midframe_cpu OBJECT
  cpu_device.cpp
  cpu_runner.cpp
  kernels.cpp
  machine.cpp
  memory.cpp
  packed_weights.cpp
  pixels.cpp
  plain_kernels.cpp
  target_avx2.cpp
  target_avx512.cpp
  target_baseline.cpp
  team.cpp
  thread_pool.cpp
  winograd.cpp)
target_include_directories(midframe_cpu SYSTEM PRIVATE ${MIDFRAME_HIGHWAY_INCLUDE_DIR})
# Highway's assertions would print and abort, from its library.
target_compile_definitions(midframe_cpu PRIVATE HWY_IS_DEBUG_BUILD=0)
target_link_libraries(midframe_cpu PRIVATE midframe_internal)

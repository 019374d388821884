# The program behind ./dev drivers.
add_executable(midframe_driver_statistics main.cpp planning_device.cpp statistics.cpp workloads.cpp)
target_compile_options(midframe_driver_statistics PRIVATE -O0)
target_compile_definitions(midframe_driver_statistics PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(midframe_driver_statistics PRIVATE midframe midframe_core Vulkan::Headers)
midframe_unity_build(midframe_driver_statistics)

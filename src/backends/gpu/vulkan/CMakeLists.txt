find_package(VulkanHeaders CONFIG REQUIRED)
# Some packages of it, conda-forge's among them, are the bare header.
find_path(MIDFRAME_VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma HINTS $ENV{VULKAN_SDK}/include REQUIRED)

add_library(midframe_vulkan OBJECT
  adapter.cpp
  allocator.cpp
  bind_sets.cpp
  cache_file.cpp
  capabilities.cpp
  command_buffer.cpp
  context.cpp
  device_features.cpp
  encoder.cpp
  exported_memory.cpp
  float_controls.cpp
  functions.cpp
  instance.cpp
  matrix_types.cpp
  memory.cpp
  open_device.cpp
  pipelines.cpp
  quirks.cpp
  readback.cpp
  semaphore_rescue.cpp
  shared_queue.cpp
  spirv_edits.cpp
  system_handles.cpp
  timeline.cpp
  vulkan_device.cpp)
target_link_libraries(midframe_vulkan PRIVATE midframe_internal Vulkan::Headers)
target_include_directories(midframe_vulkan SYSTEM PRIVATE ${MIDFRAME_VMA_INCLUDE_DIR})
target_compile_definitions(midframe_vulkan PRIVATE VK_NO_PROTOTYPES VMA_STATIC_VULKAN_FUNCTIONS=0
  VMA_DYNAMIC_VULKAN_FUNCTIONS=1 VMA_VULKAN_VERSION=1002000 VMA_STATS_STRING_ENABLED=0)
set_source_files_properties(allocator.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
midframe_unity_build(midframe_vulkan)

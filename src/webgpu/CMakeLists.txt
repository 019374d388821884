add_library(midframe_webgpu OBJECT
  buffer.cpp
  context.cpp
  functions.cpp
  pipelines.cpp
  reached_bindings.cpp
  runner.cpp
  webgpu_device.cpp)
target_include_directories(midframe_webgpu SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
target_link_libraries(midframe_webgpu PRIVATE midframe_internal)

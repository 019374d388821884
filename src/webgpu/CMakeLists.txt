add_library(midframe_webgpu OBJECT
  bound_plan.cpp
  buffer.cpp
  context.cpp
  dispatches.cpp
  frame_bindings.cpp
  frame_runner.cpp
  frame_slots.cpp
  functions.cpp
  open_device.cpp
  pipelines.cpp
  reached_bindings.cpp
  readback.cpp
  release.cpp
  runner.cpp
  textures.cpp
  webgpu_device.cpp)
target_include_directories(midframe_webgpu SYSTEM PRIVATE ${MIDFRAME_WEBGPU_INCLUDE_DIR})
target_link_libraries(midframe_webgpu PRIVATE midframe_internal)
midframe_unity_build(midframe_webgpu)
